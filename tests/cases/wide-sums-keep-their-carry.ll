; Two chains of carries interleave, so a compiler may keep one in a register.
; affirm: 1
; run: f0(0, 0)

target datalayout = "E-m:e-p:32:32-Fn32-i64:64-n32"
target triple = "powerpc-unknown-linux-gnu"

@results = dso_local global [112 x i8] zeroinitializer, align 8

define dso_local void @f0(i32 %v0, i32 %v1) #0 {
b0:
  %v2 = sext i32 %v1 to i63
  %v3 = and i63 %v2, -144115188075855872
  %v4 = sext i63 %v3 to i128
  %v5 = and i128 %v4, u0x1FFFFFFFFFFFFFFFFFFFFFFFFFFFFFF
  %v6 = add i128 %v5, u0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF4
  %v7 = add i128 %v6, 15
  %v8 = sub i128 0, %v7
  %v9 = add i128 %v8, %v6
  %v10 = xor i128 %v9, %v4
  %v11 = xor i128 %v10, %v5
  %v12 = add i128 %v11, %v5
  %v13 = add i128 %v12, %v6
  store i128 %v13, ptr getelementptr (i8, ptr @results, i32 16), align 8
  ret void
}

attributes #0 = { nounwind "target-cpu"="ppc" "target-features"="-altivec" }
