; The upper halves of two registers, lane by lane in turn; and a shuffle that names one loaded register twice.
; run: zip(arena+0, 0x0201) == 0x0201
; run: widen(arena+0, -7) == -7.0

define i16 @zip(ptr %place, i16 %pair) "target-features"="+sse2,+neon,+d32" {
  %low = trunc i16 %pair to i8
  %shifted = lshr i16 %pair, 8
  %high = trunc i16 %shifted to i8
  %ninth = getelementptr i8, ptr %place, i32 9
  %second = getelementptr i8, ptr %place, i32 16
  %other = getelementptr i8, ptr %place, i32 25
  store volatile i8 %low, ptr %ninth
  store volatile i8 %high, ptr %other
  %a = load <16 x i8>, ptr %place, align 16
  %b = load <16 x i8>, ptr %second, align 16
  %both = shufflevector <16 x i8> %a, <16 x i8> %b, <16 x i32> <i32 8, i32 24, i32 9, i32 25, i32 10, i32 26, i32 11, i32 27, i32 12, i32 28, i32 13, i32 29, i32 14, i32 30, i32 15, i32 31>
  store <16 x i8> %both, ptr %place, align 16
  %third = getelementptr i8, ptr %place, i32 2
  %fourth = getelementptr i8, ptr %place, i32 3
  %x = load volatile i8, ptr %third
  %y = load volatile i8, ptr %fourth
  %wide.x = zext i8 %x to i16
  %wide.y = zext i8 %y to i16
  %upper = shl i16 %wide.y, 8
  %result = or i16 %upper, %wide.x
  ret i16 %result
}

define double @widen(ptr %place, i32 %number) "target-features"="+sse2,+neon,+d32" {
  %second = getelementptr i8, ptr %place, i32 4
  store volatile i32 %number, ptr %second
  %words = load <4 x i32>, ptr %place, align 16
  %lower = shufflevector <4 x i32> %words, <4 x i32> poison, <2 x i32> <i32 0, i32 1>
  %doubles = sitofp <2 x i32> %lower to <2 x double>
  store <2 x double> %doubles, ptr %place, align 16
  %result = extractelement <2 x double> %doubles, i32 1
  ret double %result
}
