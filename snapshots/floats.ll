; Float arithmetic, constants, comparisons and conversions.

define double @polynomial(double %x, double %y) {
  %square = fmul double %x, %x
  %sum = fadd double %y, %square
  %half = fmul double %sum, 5.000000e-01
  %r = fsub double %half, 0x400921FB54442D18
  ret double %r
}

define float @positive_part(float %x) {
  %is_positive = fcmp ogt float %x, 0.000000e+00
  %r = select i1 %is_positive, float %x, float 0.000000e+00
  ret float %r
}

define zeroext i1 @equal_or_unordered(double %x, double %y) {
  %r = fcmp ueq double %x, %y
  ret i1 %r
}

define i32 @scale(i32 %a, float %factor) {
  %x = uitofp i32 %a to double
  %y = fpext float %factor to double
  %product = fmul double %x, %y
  %r = fptosi double %product to i32
  ret i32 %r
}
