; A block claims a register that nothing reads, and the block before it has a far offset.
; affirm: 1
; run: f0(0, 0, 0.0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)

target datalayout = "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"
target triple = "mipsel-unknown-linux-gnu"

@results = global [68 x i8] zeroinitializer, align 8
@g0 = dso_local global [128 x i8] zeroinitializer, align 8

define dso_local void @f0(i1 signext %v0, i32 %v1, float %v2, i1 signext %v3, i32 %v4, i32 %v5, i1 %v6, i8 %v7, i32 %v8, i8 %v9, i32 %v10, i32 %v11, i32 %v12, i32 %v13, i1 %v14, i1 %v15, i32 %v16) #0 {
b0:
  %v17 = alloca i8, i32 32776, align 1
  %v18 = alloca i8, i32 4, align 4
  switch i32 %v5, label %b2 [
    i32 1024, label %b6
    i32 1028, label %b6
    i32 1029, label %b6
    i32 1033, label %b6
    i32 1034, label %b1
    i32 1037, label %b6
  ]

b1:
  br i1 %v15, label %b2, label %b7

b2:
  %v19 = phi i32 [ 0, %b0 ], [ -1, %b4 ], [ -1, %b4 ], [ %v16, %b1 ]
  br i1 %v14, label %b3, label %b4, !prof !{!"branch_weights", i32 3, i32 5}

b3:
  br label %b4

b4:
  %v20 = add i32 %v19, %v13
  %v21 = sub i32 %v20, %v12
  %v22 = xor i32 %v21, %v11
  %v23 = add i32 %v10, %v22
  store i32 %v23, ptr getelementptr (i8, ptr @results, i32 12), align 4
  switch i8 %v9, label %b5 [
    i8 3, label %b6
    i8 6, label %b2
    i8 15, label %b1
    i8 18, label %b2
    i8 21, label %b1
  ]

b5:
  store i32 %v8, ptr %v18, align 4
  br label %b6

b6:
  %v24 = phi i32 [ %v4, %b0 ], [ %v4, %b0 ], [ %v4, %b0 ], [ %v4, %b0 ], [ %v4, %b0 ], [ %v19, %b4 ], [ 0, %b5 ]
  call void @llvm.memcpy.p0.p0.i32(ptr align 1 %v17, ptr align 8 getelementptr (i8, ptr @g0, i32 40), i32 8, i1 false)
  store i8 %v7, ptr getelementptr (i8, ptr @results, i32 16), align 1
  br i1 %v6, label %b1, label %b7

b7:
  %v25 = phi i32 [ %v24, %b6 ], [ %v1, %b1 ]
  %v26 = add i32 %v25, %v5
  store i32 %v26, ptr getelementptr (i8, ptr @results, i32 64), align 4
  ret void
}

declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)

attributes #0 = { nounwind "target-cpu"="mips32r2" "target-features"="+fpxx,+mips32r2,+nooddspreg" }

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 7, !"PIE Level", i32 2}
