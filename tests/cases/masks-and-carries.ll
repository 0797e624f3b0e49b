; Shifts and masks that one rotation nearly does, and comparisons that a carry turns into words.
; affirm: 1
; run: insert_wrapping(0x0, 0x0) == 0x0
; run: insert_wrapping(0x5, 0x5) == 0x0
; run: insert_wrapping(0x4, 0x9) == 0x0
; run: insert_wrapping(0xffffffff, 0x1) == 0xffff00
; run: insert_wrapping(0x80000000, 0x7fffffff) == 0xff00007f
; run: insert_wrapping(0x12345678, 0x9abcdef0) == 0xbc34569a
; run: insert_into_wider_hole(0x0, 0x0) == 0x0
; run: insert_into_wider_hole(0x5, 0x5) == 0x0
; run: insert_into_wider_hole(0x4, 0x9) == 0x0
; run: insert_into_wider_hole(0xffffffff, 0x1) == 0xffff0000
; run: insert_into_wider_hole(0x80000000, 0x7fffffff) == 0x8000007f
; run: insert_into_wider_hole(0x12345678, 0x9abcdef0) == 0x1234009a
; run: union_that_overlaps(0x0, 0x0) == 0x0
; run: union_that_overlaps(0x5, 0x5) == 0x5000000
; run: union_that_overlaps(0x4, 0x9) == 0x9000000
; run: union_that_overlaps(0xffffffff, 0x1) == 0x1ffffff
; run: union_that_overlaps(0x80000000, 0x7fffffff) == 0xff000000
; run: union_that_overlaps(0x12345678, 0x9abcdef0) == 0xf02468ac
; run: field_with_a_sign_bit(0x0, 0x0) == 0x0
; run: field_with_a_sign_bit(0x5, 0x5) == 0x0
; run: field_with_a_sign_bit(0x4, 0x9) == 0x0
; run: field_with_a_sign_bit(0xffffffff, 0x1) == 0x1f
; run: field_with_a_sign_bit(0x80000000, 0x7fffffff) == 0x18
; run: field_with_a_sign_bit(0x12345678, 0x9abcdef0) == 0x1
; run: add_below(0x0, 0x0) == 0x0
; run: add_below(0x5, 0x5) == 0x5
; run: add_below(0x4, 0x9) == 0xa
; run: add_below(0xffffffff, 0x1) == 0x1
; run: add_below(0x80000000, 0x7fffffff) == 0x7fffffff
; run: add_below(0x12345678, 0x9abcdef0) == 0x9abcdef1
; run: add_above_4(0x0, 0x0) == 0x0
; run: add_above_4(0x5, 0x5) == 0x6
; run: add_above_4(0x4, 0x9) == 0x9
; run: add_above_4(0xffffffff, 0x1) == 0x2
; run: add_above_4(0x80000000, 0x7fffffff) == 0x80000000
; run: add_above_4(0x12345678, 0x9abcdef0) == 0x9abcdef1
; run: keep_below_5(0x0, 0x0) == 0x0
; run: keep_below_5(0x5, 0x5) == 0x0
; run: keep_below_5(0x4, 0x9) == 0x9
; run: keep_below_5(0xffffffff, 0x1) == 0x0
; run: keep_below_5(0x80000000, 0x7fffffff) == 0x0
; run: keep_below_5(0x12345678, 0x9abcdef0) == 0x0
; run: ones_unless_negative(0x0, 0x0) == 0xffffffff
; run: ones_unless_negative(0x5, 0x5) == 0xffffffff
; run: ones_unless_negative(0x4, 0x9) == 0xffffffff
; run: ones_unless_negative(0xffffffff, 0x1) == 0x1
; run: ones_unless_negative(0x80000000, 0x7fffffff) == 0x7fffffff
; run: ones_unless_negative(0x12345678, 0x9abcdef0) == 0xffffffff
; run: positive(0x0, 0x0) == 0x0
; run: positive(0x5, 0x5) == 0x1
; run: positive(0x4, 0x9) == 0x1
; run: positive(0xffffffff, 0x1) == 0x0
; run: positive(0x80000000, 0x7fffffff) == 0x0
; run: positive(0x12345678, 0x9abcdef0) == 0x1
; run: count_beside_a_carry(0x0, 0x0) == 0x0
; run: count_beside_a_carry(0x5, 0x5) == 0x0
; run: count_beside_a_carry(0x4, 0x9) == 0x0
; run: count_beside_a_carry(0xffffffff, 0x1) == 0x1
; run: count_beside_a_carry(0x80000000, 0x7fffffff) == 0x0
; run: count_beside_a_carry(0x12345678, 0x9abcdef0) == 0x0

define i32 @insert_wrapping(i32 %a, i32 %b) {
  %k = and i32 %a, 16776960
  %s = call i32 @llvm.fshl.i32(i32 %b, i32 %b, i32 8)
  %m = and i32 %s, -16776961
  %r = or i32 %k, %m
  ret i32 %r
}

define i32 @insert_into_wider_hole(i32 %a, i32 %b) {
  %k = and i32 %a, -65536
  %s = lshr i32 %b, 24
  %r = or i32 %k, %s
  ret i32 %r
}

define i32 @union_that_overlaps(i32 %a, i32 %b) {
  %k = lshr i32 %a, 7
  %s = shl i32 %b, 24
  %r = or i32 %k, %s
  ret i32 %r
}

define i32 @field_with_a_sign_bit(i32 %a, i32 %b) {
  %s = ashr i32 %a, 28
  %r = and i32 %s, 31
  ret i32 %r
}

define i32 @add_below(i32 %a, i32 %b) {
  %c = icmp ult i32 %a, %b
  %z = zext i1 %c to i32
  %r = add i32 %b, %z
  ret i32 %r
}

define i32 @add_above_4(i32 %a, i32 %b) {
  %c = icmp ugt i32 %a, 4
  %z = zext i1 %c to i32
  %r = add i32 %b, %z
  ret i32 %r
}

define i32 @keep_below_5(i32 %a, i32 %b) {
  %c = icmp ult i32 %a, 5
  %r = select i1 %c, i32 %b, i32 0
  ret i32 %r
}

define i32 @ones_unless_negative(i32 %a, i32 %b) {
  %c = icmp sgt i32 %a, -1
  %r = select i1 %c, i32 -1, i32 %b
  ret i32 %r
}

define i32 @positive(i32 %a, i32 %b) {
  %c = icmp sgt i32 %a, 0
  %r = zext i1 %c to i32
  ret i32 %r
}

define i32 @count_beside_a_carry(i32 %a, i32 %b) {
  %d = add i32 %a, -5
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %s = add i64 %x, %y
  %u = lshr i64 %s, 32
  %h = trunc i64 %u to i32
  %c = icmp eq i32 %d, 0
  %r = select i1 %c, i32 %d, i32 %h
  ret i32 %r
}

declare i32 @llvm.fshl.i32(i32, i32, i32)
