; A NaN stays one when it is narrowed. If none of its payload is left, the result is not compared.
; run: narrow(0xfff000000000000f)
; run: narrow(0xfff0000020000000) == nan
; run: narrow(0xfff0000000000000) == -inf

define float @narrow(double %x) {
  %result = fptrunc double %x to float
  ret float %result
}
