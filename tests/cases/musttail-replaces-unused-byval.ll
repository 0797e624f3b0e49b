; A `musttail` call overwrites a `byval` parameter that nothing else names.
; affirm: 1
; run: f2(0, 0, 0, arena+1072, 0, arena+1120, 0) == 0

target datalayout = "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"
target triple = "mipsel-unknown-linux-gnu"

@g0 = dso_local global [128 x i8] zeroinitializer, align 8

define hidden i32 @f1(i32 %v0, i64 %v1, i64 %v2, ptr %v3, i8 zeroext %v4, ptr byval([32 x i8]) align 4 %v5, i32 %v6) #0 {
b0:
  ret i32 0
}

define hidden i32 @f2(i32 %v0, i64 %v1, i64 %v2, ptr %v3, i8 zeroext %v4, ptr byval([32 x i8]) align 4 %v5, i32 %v6) #0 {
b0:
  %v7 = musttail call i32 @f1(i32 %v0, i64 %v2, i64 288230393331580928, ptr getelementptr (i8, ptr @g0, i32 56), i8 zeroext %v4, ptr byval([32 x i8]) align 4 %v3, i32 %v0)
  ret i32 %v7
}

attributes #0 = { nounwind "target-cpu"="mips32r2" "target-features"="+fpxx,+mips32r2,+nooddspreg" }
