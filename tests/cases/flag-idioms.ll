; Idioms whose result comes out of the flags of a neighbouring operation, or of a mask.
; affirm: 1
; run: saturating_difference(0x5, 7) == 0x0
; run: saturating_difference(0x7, 7) == 0x0
; run: saturating_difference(0x80000000, 3) == 0x7ffffffd
; run: saturating_difference(0xffffffff, 33) == 0xffffffde
; run: difference_unless_less(0x5, 7) == 0xfffffffe
; run: difference_unless_less(0x7, 7) == 0x0
; run: difference_unless_less(0x80000000, 3) == 0x7ffffffd
; run: difference_unless_less(0xffffffff, 33) == 0xffffffde
; run: add_not_carry(0x5, 7) == 0x5
; run: add_not_carry(0x7, 7) == 0x8
; run: add_not_carry(0x80000000, 3) == 0x80000001
; run: add_not_carry(0xffffffff, 33) == 0x0
; run: subtract_above_7(0x5, 7) == 0x7
; run: subtract_above_7(0x7, 7) == 0x7
; run: subtract_above_7(0x80000000, 3) == 0x2
; run: subtract_above_7(0xffffffff, 33) == 0x20
; run: borrow_mask(0x5, 7) == 0xffffffff
; run: borrow_mask(0x7, 7) == 0x0
; run: borrow_mask(0x80000000, 3) == 0x0
; run: borrow_mask(0xffffffff, 33) == 0x0
; run: bit_is_set(0x5, 7) == 0x7
; run: bit_is_set(0x7, 7) == 0x7
; run: bit_is_set(0x80000000, 3) == 0x3
; run: bit_is_set(0xffffffff, 33) == 0xffffffff
; run: quotient_and_remainder(0x5, 7) == 0x500
; run: quotient_and_remainder(0x7, 7) == 0x1
; run: quotient_and_remainder(0x80000000, 3) == 0x2aaaab56
; run: quotient_and_remainder(0xffffffff, 33) == 0xffffff00
; run: overflowing_sum_is_positive(0x5, 7) == 0x0
; run: overflowing_sum_is_positive(0x7, 7) == 0x0
; run: overflowing_sum_is_positive(0x80000000, 3) == 0x1
; run: overflowing_sum_is_positive(0xffffffff, 33) == 0x0
; run: magnitude_plus_twelvefold(0x5, 7) == 0x59
; run: magnitude_plus_twelvefold(0x7, 7) == 0x5b
; run: magnitude_plus_twelvefold(0x80000000, 3) == 0x80000024
; run: magnitude_plus_twelvefold(0xffffffff, 33) == 0x18d
; run: second_choice_uses_first(0x5, 7) == 0xa
; run: second_choice_uses_first(0x7, 7) == 0xa
; run: second_choice_uses_first(0x80000000, 3) == 0x6
; run: second_choice_uses_first(0xffffffff, 33) == 0x24
; run: half_away_from_zero(-0.25) == -0.5
; run: half_away_from_zero(-0.0) == 0.5
; run: half_away_from_zero(nan) == 0.5
; run: zero_unless_greater(2.0, 1.0) == 2.0
; run: zero_unless_greater(1.0, 1.0) == 0.0
; run: zero_unless_greater(1.0, nan) == 0.0
; run: least(1.0, 2.0) == 1.0
; run: least(0.0, -0.0) == -0.0
; run: least(nan, 2.0) == 2.0

declare i32 @llvm.abs.i32(i32, i1)

define i32 @saturating_difference(i32 %a, i32 %b) {
  %c = icmp ugt i32 %a, %b
  %d = sub i32 %a, %b
  %r = select i1 %c, i32 %d, i32 0
  ret i32 %r
}

define i32 @difference_unless_less(i32 %a, i32 %b) {
  %c = icmp slt i32 %b, %a
  %d = sub i32 %a, %b
  %r = select i1 %c, i32 9, i32 %d
  ret i32 %r
}

define i32 @add_not_carry(i32 %a, i32 %b) {
  %c = icmp uge i32 %a, %b
  %z = zext i1 %c to i32
  %r = add i32 %a, %z
  ret i32 %r
}

define i32 @subtract_above_7(i32 %a, i32 %b) {
  %c = icmp ugt i32 %a, 7
  %z = zext i1 %c to i32
  %r = sub i32 %b, %z
  ret i32 %r
}

define i32 @borrow_mask(i32 %a, i32 %b) {
  %c = icmp ult i32 %a, %b
  %r = sext i1 %c to i32
  ret i32 %r
}

define i32 @bit_is_set(i32 %a, i32 %b) {
  %n = and i32 %b, 31
  %m = shl i32 1, %n
  %t = and i32 %m, %a
  %c = icmp eq i32 %t, 0
  %r = select i1 %c, i32 %b, i32 %a
  ret i32 %r
}

define i32 @quotient_and_remainder(i32 %a, i32 %b) {
  %m = srem i32 %a, %b
  %q = sdiv i32 %a, %b
  %s = shl i32 %m, 8
  %r = xor i32 %q, %s
  ret i32 %r
}

define i32 @overflowing_sum_is_positive(i32 %a, i32 %b) {
  %s = sub i32 %a, %b
  %c = icmp sgt i32 %s, 0
  %r = zext i1 %c to i32
  ret i32 %r
}

define i32 @magnitude_plus_twelvefold(i32 %a, i32 %b) {
  %m = call i32 @llvm.abs.i32(i32 %a, i1 false)
  %p = mul i32 %b, 12
  %r = add i32 %m, %p
  ret i32 %r
}

define i32 @second_choice_uses_first(i32 %a, i32 %b) {
  %c = icmp ult i32 %a, %b
  %x = select i1 %c, i32 %a, i32 3
  %y = select i1 %c, i32 %x, i32 %b
  %r = add i32 %x, %y
  ret i32 %r
}

define float @half_away_from_zero(float %a) {
  %c = fcmp olt float %a, 0.0
  %r = select i1 %c, float -0.5, float 0.5
  ret float %r
}

define double @zero_unless_greater(double %a, double %b) {
  %c = fcmp ogt double %a, %b
  %r = select i1 %c, double %a, double 0.0
  ret double %r
}

define double @least(double %a, double %b) {
  %c = fcmp uge double %a, %b
  %r = select i1 %c, double %b, double %a
  ret double %r
}
