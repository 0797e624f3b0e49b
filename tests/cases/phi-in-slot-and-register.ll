; The solver wants a phi both in its slot and in a register that nothing reads. The slot still needs the argument.
; affirm: 1
; options ia32: --sched=random --sched-seed=42160 --reg-exclude=xmm1,xmm2,xmm3,xmm4,xmm6,xmm7 --spill=ilp
; run: f2()

target datalayout = "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128"
target triple = "i686-unknown-linux-gnu"

@results = dso_local global [56 x i8] zeroinitializer, align 8
@g0 = dso_local global [128 x i8] zeroinitializer, align 8
declare dso_local i32 @ext0(i32, double, i32, i32, i32, float, i1 signext, i32, i1 signext, i1 zeroext, i1 signext, i32, i32, float, i32, i64, i32, i32, float, i64, i1 signext)

define internal fastcc void @f1(i1 signext %v0, i32 %v1, i64 %v2, i32 %v3, float %v4, i1 signext %v5, i64 %v6, i64 %v7, i32 %v8, i32 %v9, i1 zeroext %v10, i32 %v11, i1 %v12, i1 zeroext %v13, i32 %v14, i1 zeroext %v15, i1 %v16, i64 %v17) #0 {
b0:
  %v18 = sitofp i64 %v17 to double
  %v19 = call i32 @ext0(i32 32, double %v18, i32 4, i32 %v14, i32 %v11, float %v4, i1 signext %v16, i32 %v9, i1 signext true, i1 zeroext %v15, i1 signext true, i32 -7, i32 0, float %v4, i32 %v8, i64 67108863, i32 %v3, i32 %v1, float %v4, i64 %v7, i1 signext %v13)
  %v20 = xor i64 %v6, %v2
  %v21 = call double @llvm.fma.f64(double %v18, double %v18, double %v18)
  %v22 = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %v8, i32 %v19)
  %v23 = extractvalue { i32, i1 } %v22, 1
  %v24 = extractvalue { i32, i1 } %v22, 0
  %v25 = call i32 @ext0(i32 8191, double %v18, i32 %v24, i32 %v19, i32 2147483647, float 10.0, i1 signext %v23, i32 %v14, i1 signext %v10, i1 zeroext %v0, i1 signext %v5, i32 %v24, i32 %v3, float %v4, i32 %v24, i64 %v20, i32 %v11, i32 %v3, float %v4, i64 %v20, i1 signext %v12)
  %v26 = sub i32 %v25, %v9
  %v27 = lshr i32 %v9, 31
  %v28 = add i32 %v27, 1
  br label %b1

b1:
  %v29 = phi i32 [ 0, %b0 ], [ %v36, %b1 ]
  %v30 = phi i32 [ %v3, %b0 ], [ %v31, %b1 ]
  %v31 = phi i32 [ %v8, %b0 ], [ %v30, %b1 ]
  %v32 = phi i64 [ 33, %b0 ], [ 835584, %b1 ]
  %v33 = mul i32 %v29, %v28
  %v34 = getelementptr i8, ptr @g0, i32 %v33
  %v35 = load i16, ptr %v34, align 2
  %v36 = add i32 %v29, 1
  %v37 = icmp ne i32 %v36, 1
  br i1 %v37, label %b1, label %b2, !prof !{!"branch_weights", i32 1, i32 2000}

b2:
  store double %v21, ptr getelementptr (i8, ptr @results, i32 8), align 8
  store i32 %v30, ptr getelementptr (i8, ptr @results, i32 16), align 4
  store i64 %v32, ptr getelementptr (i8, ptr @results, i32 24), align 8
  store i16 %v35, ptr getelementptr (i8, ptr @results, i32 32), align 2
  %v38 = tail call i32 @ext0(i32 %v26, double %v18, i32 %v19, i32 %v9, i32 %v14, float %v4, i1 signext %v23, i32 %v9, i1 signext %v5, i1 zeroext false, i1 signext true, i32 %v11, i32 %v19, float %v4, i32 %v8, i64 %v6, i32 %v8, i32 %v24, float %v4, i64 %v20, i1 signext %v0)
  ret void
}

define dso_local void @f2() #0 {
b0:
  ret void
}

declare double @llvm.fma.f64(double, double, double)
declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)

attributes #0 = { nounwind "target-cpu"="pentium4" "target-features"="+cmov,+sse2" }
