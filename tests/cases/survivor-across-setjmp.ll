; A register that the scavenger has borrowed is live across `setjmp`, and the emergency slot is used again before
; `longjmp`.
; affirm: 1
; options mipsel: --sched=heur --reg-exclude=at,v0,a0,a1,a2,a3,t0,t1,t2,t3,t5,t6,t7,s0,s1,s2,s3,s4,s5,s6,t8,t9,gp,fp,ra
; run: f0(0, 1, 0.0, 0, 0.0, 0) == -12

target datalayout = "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"
target triple = "mipsel-unknown-linux-gnu"

@results = dso_local global [144 x i8] zeroinitializer, align 8

define dso_local i32 @f0(i1 zeroext %v0, i1 zeroext %v1, float %v2, i1 %v3, float %v4, i64 %v5) #0 {
b0:
  %v6 = alloca i8, i32 66064, align 1
  %v7 = alloca i8, i32 592, align 8
  %v8 = fmul float 0.0, %v4
  %v9 = fmul float -26.0, %v8
  %v10 = fsub float %v9, 0x3E80000000000000
  %v11 = call i32 @_setjmp(ptr %v7)
  %v12 = icmp eq i32 %v11, 0
  br i1 %v12, label %b1, label %b4

b1:
  %v13 = getelementptr i8, ptr %v6, i32 66000
  store float %v10, ptr getelementptr (i8, ptr @results, i32 4), align 4
  %v14 = add i64 %v5, 65535
  %v15 = add i64 %v5, 35184372088833
  store i8 0, ptr %v13, align 1
  br i1 %v0, label %b2, label %b3

b2:
  store float %v10, ptr getelementptr (i8, ptr @results, i32 36), align 4
  unreachable

b3:
  %v16 = xor i64 %v14, %v15
  store float %v2, ptr getelementptr (i8, ptr @results, i32 60), align 4
  store i64 %v16, ptr getelementptr (i8, ptr @results, i32 72), align 8
  call void @longjmp(ptr %v7, i32 -8192)
  unreachable

b4:
  %v17 = select i1 %v1, i32 -12, i32 -8
  store i32 %v17, ptr getelementptr (i8, ptr @results, i32 128), align 4
  store i1 %v3, ptr @results
  ret i32 %v17
}

declare dso_local i32 @_setjmp(ptr) #1
declare dso_local void @longjmp(ptr, i32) #2

attributes #0 = { nounwind "target-cpu"="mips32r2" "target-features"="+fpxx,+mips32r2,+nooddspreg" }
attributes #1 = { returns_twice }
attributes #2 = { noreturn }
