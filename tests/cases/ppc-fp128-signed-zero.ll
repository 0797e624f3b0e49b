; A product of zero or of an infinity has the sign of both its factors, and a sum of opposite zeros is positive.
; run: sign(0, -2.0) == true
; run: sign(-0.0, -2.0) == false
; run: sign(inf, -2.0) == true
; run: sign(-2.0, 0) == true
; run: sum_sign(-0.0, 0) == false
; run: sum_sign(0, -0.0) == false
; run: sum_sign(-0.0, -0.0) == true

target triple = "powerpc-unknown-linux-gnu"

define zeroext i1 @sign(double %a, double %b) {
  %x = fpext double %a to ppc_fp128
  %y = fpext double %b to ppc_fp128
  %product = fmul ppc_fp128 %x, %y
  %major = fptrunc ppc_fp128 %product to double
  %bits = bitcast double %major to i64
  %negative = icmp slt i64 %bits, 0
  ret i1 %negative
}

define zeroext i1 @sum_sign(double %a, double %b) {
  %x = fpext double %a to ppc_fp128
  %y = fpext double %b to ppc_fp128
  %sum = fadd ppc_fp128 %x, %y
  %major = fptrunc ppc_fp128 %sum to double
  %bits = bitcast double %major to i64
  %negative = icmp slt i64 %bits, 0
  ret i1 %negative
}
