; Immediates, shifted operands, products, quotients and bit fields.

define i32 @immediates(i32 %a) {
  %small = add i32 %a, -7
  %large = xor i32 %small, 65537
  %any = and i32 %large, 305419896
  ret i32 %any
}

define i32 @shifted_operands(i32 %a, i32 %b, i32 %n) {
  %scaled = shl i32 %b, 3
  %difference = sub i32 %scaled, %a
  %moved = lshr i32 %b, %n
  %kept = xor i32 %moved, -1
  %r = and i32 %difference, %kept
  ret i32 %r
}

define i32 @products(i32 %a, i32 %b, i32 %c) {
  %product = mul i32 %a, %b
  %sum = add i32 %product, %c
  %forty = mul i32 %a, 40
  %r = add i32 %sum, %forty
  ret i32 %r
}

define i32 @quotients(i32 %a, i32 %b) {
  %tenth = udiv i32 %a, 10
  %r = sdiv i32 %tenth, %b
  ret i32 %r
}

define i32 @fields(i32 %a, i32 %b) {
  %shifted = lshr i32 %b, 5
  %field = and i32 %shifted, 1023
  %cleared = and i32 %a, -65281
  %byte = and i32 %b, 255
  %placed = shl i32 %byte, 8
  %inserted = or i32 %cleared, %placed
  %r = sub i32 %inserted, %field
  ret i32 %r
}

define i32 @bits(i32 %a) {
  %swapped = call i32 @llvm.bswap.i32(i32 %a)
  %rotated = call i32 @llvm.fshl.i32(i32 %swapped, i32 %swapped, i32 7)
  %r = call i32 @llvm.cttz.i32(i32 %rotated, i1 false)
  ret i32 %r
}

declare i32 @llvm.bswap.i32(i32)
declare i32 @llvm.fshl.i32(i32, i32, i32)
declare i32 @llvm.cttz.i32(i32, i1)
