; Carries and borrows between the halves of a pair, and comparisons whose low half is unsigned.
; affirm: 1
; run: add(0xffffffff, 1) == 0x100000000
; run: add(0x100000000, 1) == 0x100000001
; run: add(0xffffffffffffffff, 0xffffffffffffffff) == 0xfffffffffffffffe
; run: add(0x8123456789abcdef, 0x7fffffff80000001) == 0x123456709abcdf0
; run: sub(0xffffffff, 1) == 0xfffffffe
; run: sub(0x100000000, 1) == 0xffffffff
; run: sub(0xffffffffffffffff, 0xffffffffffffffff) == 0
; run: sub(0x8123456789abcdef, 0x7fffffff80000001) == 0x123456809abcdee
; run: mul(0xffffffff, 1) == 0xffffffff
; run: mul(0x100000000, 1) == 0x100000000
; run: mul(0xffffffffffffffff, 0xffffffffffffffff) == 1
; run: mul(0x8123456789abcdef, 0x7fffffff80000001) == 0x3c4d5e7009abcdef
; run: sdiv(0xffffffffffffffff, 0xffffffffffffffff) == 1
; run: sdiv(0x8123456789abcdef, 0x7fffffff80000001) == 0
; run: sdiv(0x8123456789abcdef, 1000) == 0xffdf85f5187529f0
; run: urem(0x8123456789abcdef, 1000) == 703
; run: urem(0xffffffffffffffff, 0x10100000001) == 0xff00ff00
; run: order(0x100000000, 0xffffffff) == 0
; run: order(0x80000000, 0x7fffffff) == 0
; run: order(0x8000000000000000, 0x7fffffffffffffff) == 5
; run: order(0xffffffffffffffff, 0xffffffff00000000) == 0
; run: order(0x8123456789abcdef, 0x8123456789abcdef) == 4
; run: order(0xffffffff, 0x100000000) == 7
; run: order(0x7fffffff, 0x80000000) == 7
; run: order(0x7fffffffffffffff, 0x8000000000000000) == 2
; run: order(0xffffffff00000000, 0xffffffffffffffff) == 7

define i64 @add(i64 %a, i64 %b) {
  %r = add i64 %a, %b
  ret i64 %r
}

define i64 @sub(i64 %a, i64 %b) {
  %r = sub i64 %a, %b
  ret i64 %r
}

define i64 @mul(i64 %a, i64 %b) {
  %r = mul i64 %a, %b
  ret i64 %r
}

define i64 @sdiv(i64 %a, i64 %b) {
  %r = sdiv i64 %a, %b
  ret i64 %r
}

define i64 @urem(i64 %a, i64 %b) {
  %r = urem i64 %a, %b
  ret i64 %r
}

define i32 @order(i64 %a, i64 %b) {
  %slt = icmp slt i64 %a, %b
  %ult = icmp ult i64 %a, %b
  %sle = icmp sle i64 %a, %b
  %one = zext i1 %slt to i32
  %two = select i1 %ult, i32 2, i32 0
  %four = select i1 %sle, i32 4, i32 0
  %three = or i32 %one, %two
  %r = or i32 %three, %four
  ret i32 %r
}
