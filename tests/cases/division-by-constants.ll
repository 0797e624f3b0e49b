; Division by a constant becomes a multiplication, which goes wrong first at the extremes.
; affirm: 1
; run: udiv_7(0x80000000) == 0x12492492
; run: udiv_7(0x7fffffff) == 0x12492492
; run: udiv_7(0xffffffff) == 0x24924924
; run: udiv_7(13) == 1
; run: sdiv_7(0x80000000) == 0xedb6db6e
; run: sdiv_7(0x7fffffff) == 0x12492492
; run: sdiv_7(0xffffffff) == 0
; run: sdiv_7(13) == 1
; run: sdiv_least(0x80000000) == 1
; run: sdiv_least(0x7fffffff) == 0
; run: sdiv_least(0xffffffff) == 0
; run: sdiv_least(13) == 0
; run: srem_minus_8(0x80000000) == 0
; run: srem_minus_8(0x7fffffff) == 7
; run: srem_minus_8(0xffffffff) == 0xffffffff
; run: srem_minus_8(13) == 5
; run: urem_large(0x80000000) == 0x80000000
; run: urem_large(0x7fffffff) == 0x7fffffff
; run: urem_large(0xffffffff) == 0x7ffffffe
; run: urem_large(13) == 13

define i32 @udiv_7(i32 %a) {
  %r = udiv i32 %a, 7
  ret i32 %r
}

define i32 @sdiv_7(i32 %a) {
  %r = sdiv i32 %a, 7
  ret i32 %r
}

define i32 @sdiv_least(i32 %a) {
  %r = sdiv i32 %a, -2147483648
  ret i32 %r
}

define i32 @srem_minus_8(i32 %a) {
  %r = srem i32 %a, -8
  ret i32 %r
}

define i32 @urem_large(i32 %a) {
  %r = urem i32 %a, -2147483647
  ret i32 %r
}
