; Float vectors run on NEON, which flushes denormals to zero.
; run: f(1) == 2

target triple = "armv7-unknown-linux-gnueabihf"

@lanes = global <4 x i32> zeroinitializer

define i32 @f(i32 %bits) "target-features"="+neon" {
  store volatile i32 %bits, ptr @lanes
  %tiny = load volatile <4 x float>, ptr @lanes
  %twice = fadd <4 x float> %tiny, %tiny
  store volatile <4 x float> %twice, ptr @lanes
  %result = load volatile i32, ptr @lanes
  ret i32 %result
}
