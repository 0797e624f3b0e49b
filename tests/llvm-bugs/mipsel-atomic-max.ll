; An atomic signed maximum of halfwords is swayed by the bits above its operand.
; run: f(0xc2e802d6) == 726

target triple = "mipsel-unknown-linux-gnu"

@half = global i16 -31663, align 4

define i32 @f(i32 %word) "target-cpu"="mips32r2" "target-features"="+fpxx,+nooddspreg" {
  %other = trunc i32 %word to i16
  %old = atomicrmw max ptr @half, i16 %other monotonic
  %new = load volatile i16, ptr @half
  %result = sext i16 %new to i32
  ret i32 %result
}
