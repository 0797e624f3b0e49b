; Vectors that are packed on ia32 and, with NEON, on ARM: constants of all ones in position-independent code, widening
; loads, masks, shuffles and reductions.
; affirm: 1
; options: --pic
; run: complement(5) == 0xfffffff9
; run: widened(0x04030201) == 30
; run: clamped(7) == 17
; run: reversed(10) == 14

define i32 @complement(i32 %x) #0 {
  %one = insertelement <4 x i32> zeroinitializer, i32 %x, i32 0
  %all = shufflevector <4 x i32> %one, <4 x i32> poison, <4 x i32> zeroinitializer
  %sum = add <4 x i32> %all, <i32 0, i32 1, i32 2, i32 3>
  %not = xor <4 x i32> %sum, <i32 -1, i32 -1, i32 -1, i32 -1>
  %r = extractelement <4 x i32> %not, i32 1
  ret i32 %r
}

define i32 @widened(i32 %x) #0 {
  %p = alloca i32
  store volatile i32 %x, ptr %p
  %bytes = load <4 x i8>, ptr %p
  %words = zext <4 x i8> %bytes to <4 x i32>
  %squares = mul <4 x i32> %words, %words
  %r = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %squares)
  ret i32 %r
}

define i32 @clamped(i32 %x) #0 {
  %one = insertelement <4 x i32> zeroinitializer, i32 %x, i32 0
  %all = shufflevector <4 x i32> %one, <4 x i32> poison, <4 x i32> zeroinitializer
  %below = icmp slt <4 x i32> %all, <i32 -2, i32 5, i32 8, i32 100>
  %least = select <4 x i1> %below, <4 x i32> %all, <4 x i32> <i32 -2, i32 5, i32 8, i32 100>
  %r = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %least)
  ret i32 %r
}

define i32 @reversed(i32 %x) #0 {
  %one = insertelement <4 x i32> zeroinitializer, i32 %x, i32 0
  %all = shufflevector <4 x i32> %one, <4 x i32> poison, <4 x i32> zeroinitializer
  %sum = add <4 x i32> %all, <i32 1, i32 2, i32 3, i32 4>
  %back = shufflevector <4 x i32> %sum, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %r = extractelement <4 x i32> %back, i32 0
  ret i32 %r
}

declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)

attributes #0 = { "target-features"="+d32,+neon" }
