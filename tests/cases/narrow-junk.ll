; Bits above a narrow integer must not reach a comparison, division, right shift, branch or switch.
; affirm: 1
; run: less(0x123456f0, 0x7fffff03) == -1
; run: less(0xffffff10, 261) == 0
; run: divide(0x123456f0, 0x7fffff03) == 80
; run: divide(0xffffff10, 261) == 3
; run: remainder(0x123456f0, 0x7fffff03) == 245
; run: remainder(0xffffff10, 261) == -240
; run: shift(0x123456f0, 0x7fffff03) == 30
; run: shift(0xffffff10, 261) == 0
; run: branch(2, 4) == 2
; run: branch(3, 5) == 2
; run: branch(2, 5) == 1
; run: choose(0x123456f0, 0x7fffff03) == 1
; run: choose(0xffffff10, 261) == 2
; run: choose(256, 0) == 3

define i32 @less(i32 %x, i32 %y) {
  %a = trunc i32 %x to i8
  %b = trunc i32 %y to i8
  %c = icmp slt i8 %a, %b
  %r = sext i1 %c to i32
  ret i32 %r
}

define i32 @divide(i32 %x, i32 %y) {
  %a = trunc i32 %x to i8
  %b = trunc i32 %y to i8
  %c = udiv i8 %a, %b
  %r = zext i8 %c to i32
  ret i32 %r
}

define i32 @remainder(i32 %x, i32 %y) {
  %a = trunc i32 %x to i16
  %b = trunc i32 %y to i16
  %c = srem i16 %a, %b
  %r = sext i16 %c to i32
  ret i32 %r
}

define i32 @shift(i32 %x, i32 %y) {
  %a = trunc i32 %x to i8
  %b = trunc i32 %y to i8
  %c = lshr i8 %a, %b
  %r = zext i8 %c to i32
  ret i32 %r
}

define i32 @branch(i32 %x, i32 %y) {
  %a = trunc i32 %x to i1
  %b = trunc i32 %y to i1
  %c = add i1 %a, %b
  br i1 %c, label %odd, label %even
odd:
  ret i32 1
even:
  ret i32 2
}

define i32 @choose(i32 %x, i32 %y) {
  %a = trunc i32 %x to i8
  %b = trunc i32 %y to i8
  %c = add i8 %a, %b
  switch i8 %c, label %other [ i8 -13, label %first  i8 21, label %second ]
first:
  ret i32 1
second:
  ret i32 2
other:
  ret i32 3
}
