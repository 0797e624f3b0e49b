; One `unreachable` lies before the prologue and one after it.
; affirm: 1
; run: f0(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)

target datalayout = "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"
target triple = "mipsel-unknown-linux-gnu"

@results = global [36 x i8] zeroinitializer, align 8

define void @f0(i32 %v0, i32 %v1, i32 %v2, i32 %v3, i32 %v4, i1 %v5, i32 %v6, i1 %v7, i64 %v8, i32 %v9, i64 %v10, i64 %v11, i32 %v12) #0 {
b0:
  br i1 %v7, label %b1, label %b2, !prof !{!"branch_weights", i32 3, i32 5}

b1:
  unreachable

b2:
  %v13 = shl i32 %v6, 16
  br i1 %v5, label %b3, label %b4

b3:
  unreachable

b4:
  %v14 = add i64 %v11, 17
  %v15 = add i32 %v9, 28
  %v16 = add i64 %v11, 6859
  %v17 = add i32 %v4, 1262753156
  %v18 = add i64 %v16, 7
  %v19 = add i32 %v3, -1181898309
  %v20 = add i32 %v3, -1
  %v21 = add i32 %v3, 8191
  %v22 = add i32 %v12, -1
  %v23 = add i32 %v3, -2147483648
  %v24 = add i32 %v2, 1214862482
  %v25 = add i32 %v1, 63
  %v26 = add i64 %v10, 4096
  %v27 = add i64 %v14, 17179869184
  %v28 = call i64 @llvm.ctlz.i64(i64 %v8, i1 false)
  %v29 = sub i32 %v3, %v1
  %v30 = xor i32 %v29, %v22
  %v31 = xor i32 %v30, %v15
  %v32 = xor i32 %v31, %v6
  %v33 = sub i32 %v32, %v4
  %v34 = sub i32 %v33, %v24
  %v35 = xor i32 %v34, %v19
  %v36 = add i32 %v35, %v2
  %v37 = sub i32 %v36, %v21
  %v38 = xor i32 %v37, %v23
  %v39 = xor i32 %v38, %v20
  %v40 = sub i64 %v14, %v16
  %v41 = xor i64 %v40, %v27
  %v42 = add i32 %v39, %v0
  %v43 = xor i64 %v41, %v18
  %v44 = xor i32 %v42, %v25
  %v45 = xor i64 %v43, %v26
  %v46 = sub i32 %v44, %v17
  store i32 %v46, ptr @results, align 4
  store i64 %v45, ptr getelementptr (i8, ptr @results, i32 8), align 8
  call void (...) @ext0(i32 %v13, i64 %v28)
  ret void
}

declare void @ext0(...)

declare i64 @llvm.ctlz.i64(i64, i1)

attributes #0 = { nounwind "target-cpu"="mips32r2" "target-features"="+fpxx,+mips32r2,+nooddspreg" }

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
