; Shifts of a pair, by counts on both sides of the word boundary.
; affirm: 1
; run: shl(0x8123456789abcdef, 0) == 0x8123456789abcdef
; run: shl(0x8123456789abcdef, 1) == 0x2468acf13579bde
; run: shl(0x8123456789abcdef, 31) == 0xc4d5e6f780000000
; run: shl(0x8123456789abcdef, 32) == 0x89abcdef00000000
; run: shl(0x8123456789abcdef, 33) == 0x13579bde00000000
; run: shl(0x8123456789abcdef, 63) == 0x8000000000000000
; run: lshr(0x8123456789abcdef, 0) == 0x8123456789abcdef
; run: lshr(0x8123456789abcdef, 1) == 0x4091a2b3c4d5e6f7
; run: lshr(0x8123456789abcdef, 31) == 0x102468acf
; run: lshr(0x8123456789abcdef, 32) == 0x81234567
; run: lshr(0x8123456789abcdef, 33) == 0x4091a2b3
; run: lshr(0x8123456789abcdef, 63) == 1
; run: ashr(0x8123456789abcdef, 0) == 0x8123456789abcdef
; run: ashr(0x8123456789abcdef, 1) == 0xc091a2b3c4d5e6f7
; run: ashr(0x8123456789abcdef, 31) == 0xffffffff02468acf
; run: ashr(0x8123456789abcdef, 32) == 0xffffffff81234567
; run: ashr(0x8123456789abcdef, 33) == 0xffffffffc091a2b3
; run: ashr(0x8123456789abcdef, 63) == 0xffffffffffffffff

define i64 @shl(i64 %a, i64 %b) {
  %r = shl i64 %a, %b
  ret i64 %r
}

define i64 @lshr(i64 %a, i64 %b) {
  %r = lshr i64 %a, %b
  ret i64 %r
}

define i64 @ashr(i64 %a, i64 %b) {
  %r = ashr i64 %a, %b
  ret i64 %r
}
