; Negation is not subtraction from zero, and adding zero is not doing nothing.
; affirm: 1
; run: negate(0.0) == -0.0
; run: negate(-0.0) == 0.0
; run: from_zero(0.0) == 0.0
; run: from_zero(-0.0) == 0.0
; run: plus_zero(-0.0) == 0.0
; run: constant() == -0.0

define float @negate(float %a) {
  %r = fneg float %a
  ret float %r
}

define double @from_zero(double %a) {
  %r = fsub double 0.0, %a
  ret double %r
}

define double @plus_zero(double %a) {
  %r = fadd double %a, 0.0
  ret double %r
}

define double @constant() {
  ret double -0.0
}
