; The product lies halfway between two floats, and the addend is too small for a double to hold it beside that.
; run: add(-1.5, 0xcf800001, 0x80000001) == 0x4fc00001
; run: subtract(-1.5, 0xcf800001, 0x00000001) == 0x4fc00001
; run: negated(-1.5, 0xcf800001, 0x80000001) == 0xcfc00001

define float @add(float %a, float %b, float %c) {
  %sum = call float @llvm.fma.f32(float %a, float %b, float %c)
  ret float %sum
}

define float @subtract(float %a, float %b, float %c) {
  %minus = fneg float %c
  %sum = call float @llvm.fma.f32(float %a, float %b, float %minus)
  ret float %sum
}

define float @negated(float %a, float %b, float %c) {
  %sum = call float @llvm.fma.f32(float %a, float %b, float %c)
  %result = fneg float %sum
  ret float %result
}
