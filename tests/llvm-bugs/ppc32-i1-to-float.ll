; A signed i1 becomes 1.0 where it is -1.
; run: f(1) == -1.0

target triple = "powerpc-unknown-linux-gnu"

define float @f(i1 zeroext %bit) {
  %number = sitofp i1 %bit to float
  ret float %number
}
