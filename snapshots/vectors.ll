; Packed on ia32 and, with NEON, on ARM; lane by lane elsewhere.

define void @brighten(ptr %pixels, ptr %sums) #0 {
  %bytes = load <4 x i8>, ptr %pixels, align 1
  %words = zext <4 x i8> %bytes to <4 x i32>
  %old = load <4 x i32>, ptr %sums, align 16
  %new = add <4 x i32> %old, %words
  store <4 x i32> %new, ptr %sums, align 16
  ret void
}

attributes #0 = { "target-features"="+d32,+neon" }
