; llc does not end.

target triple = "mips-unknown-linux-gnu"

define i64 @f(double %x, i64 %amount) "target-cpu"="mips32r2" "target-features"="+fpxx,+nooddspreg" {
  %shifted = lshr i64 1, %amount
  %holds = fcmp oeq double %x, 32768.0
  %result = select i1 %holds, i64 %shifted, i64 0
  ret i64 %result
}
