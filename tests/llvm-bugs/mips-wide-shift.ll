; The low half of a 64-bit shift whose amount turns out to be 63 late is left undefined.
; run: f(0) == 0

target triple = "mips-unknown-linux-gnu"

define i32 @f(i64 %x) "target-cpu"="mips32r2" "target-features"="+fpxx,+nooddspreg" {
  %bits = or i64 %x, 254
  %product = mul i64 %bits, -9223372036854775807
  %sum = add i64 %product, 9223372036854775807
  %same = or i64 %sum, 128
  %holds = icmp sge i64 %sum, %same
  %ones = sext i1 %holds to i64
  %amount = and i64 %ones, 63
  %shifted = lshr i64 %product, %amount
  %low = trunc i64 %shifted to i32
  ret i32 %low
}
