; 64-bit integers in pairs of words.

define i64 @carries(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  %r = add i64 %sum, -5
  ret i64 %r
}

define i64 @multiply_accumulate(i64 %sum, i32 %a, i32 %b) {
  %x = zext i32 %a to i64
  %y = zext i32 %b to i64
  %product = mul i64 %x, %y
  %r = add i64 %sum, %product
  ret i64 %r
}

define i64 @mix(i64 %a, i64 %b) {
  %rotated = call i64 @llvm.fshl.i64(i64 %b, i64 %b, i64 13)
  %r = xor i64 %a, %rotated
  ret i64 %r
}

define i64 @lesser(i64 %a, i64 %b) {
  %is_less = icmp slt i64 %a, %b
  %r = select i1 %is_less, i64 %a, i64 %b
  ret i64 %r
}

define zeroext i1 @equal(i64 %a, i64 %b) {
  %r = icmp eq i64 %a, %b
  ret i1 %r
}

declare i64 @llvm.fshl.i64(i64, i64, i64)
