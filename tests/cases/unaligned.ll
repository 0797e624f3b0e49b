; Accesses at odd addresses, of every width. Each result is the same in both byte orders.
; affirm: 1
; run: wide(1, 0x8123456789abcdef) == 0x8123456789abcdef
; run: wide(6, 0x8123456789abcdef) == 0x8123456789abcdef
; run: real(1, 1.25) == 2.5
; run: real(4, -3e+100) == -6e+100
; run: half(3, 32769) == -32767

@buffer = global [16 x i8] zeroinitializer, align 8

define i64 @wide(i32 %offset, i64 %v) {
  %p = getelementptr i8, ptr @buffer, i32 %offset
  store volatile i64 %v, ptr %p, align 1
  %back = load volatile i64, ptr %p, align 1
  ret i64 %back
}

define double @real(i32 %offset, double %v) {
  %p = getelementptr i8, ptr @buffer, i32 %offset
  store volatile double %v, ptr %p, align 1
  %back = load volatile double, ptr %p, align 1
  %r = fadd double %back, %v
  ret double %r
}

define i32 @half(i32 %offset, i16 %v) {
  %p = getelementptr i8, ptr @buffer, i32 %offset
  store volatile i16 %v, ptr %p, align 1
  %back = load volatile i16, ptr %p, align 1
  %r = sext i16 %back to i32
  ret i32 %r
}
