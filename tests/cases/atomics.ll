; Atomic updates give the old value, and a narrow one leaves its neighbours alone.
; affirm: 1
; run: neighbours(arena, 200) == 0x0180ff03
; run: greatest(arena, -5, 7) == 7
; run: greatest(arena, 0x100000000, -1) == 0x100000000
; run: swap(arena, 5) == 0x10005
; run: swap(arena, 6) == 5
; run: misaligned(arena, 9) == 49
; run: accumulate(arena, 1.5) == 4.0

define i32 @neighbours(ptr %p, i8 %a) {
  store [4 x i8] [i8 1, i8 184, i8 0, i8 3], ptr %p, align 4
  %second = getelementptr i8, ptr %p, i32 1
  %third = getelementptr i8, ptr %p, i32 2
  atomicrmw add ptr %second, i8 %a seq_cst
  atomicrmw nand ptr %third, i8 %a monotonic
  %bytes = load <4 x i8>, ptr %p, align 4
  %wide = zext <4 x i8> %bytes to <4 x i32>
  %placed = shl <4 x i32> %wide, <i32 24, i32 16, i32 8, i32 0>
  %r = call i32 @llvm.vector.reduce.or.v4i32(<4 x i32> %placed)
  ret i32 %r
}

define i64 @greatest(ptr %p, i64 %a, i64 %b) {
  store atomic i64 %a, ptr %p seq_cst, align 8
  atomicrmw max ptr %p, i64 %b acq_rel
  %r = load atomic i64, ptr %p acquire, align 8
  ret i64 %r
}

define i32 @swap(ptr %p, i16 %expected) {
  %half = getelementptr i8, ptr %p, i32 2
  store i16 5, ptr %half
  %pair = cmpxchg ptr %half, i16 %expected, i16 -1 seq_cst acquire
  %old = extractvalue { i16, i1 } %pair, 0
  %done = extractvalue { i16, i1 } %pair, 1
  %low = zext i16 %old to i32
  %high = select i1 %done, i32 65536, i32 0
  %r = or i32 %low, %high
  ret i32 %r
}

define i32 @misaligned(ptr %p, i32 %a) {
  %odd = getelementptr i8, ptr %p, i32 1
  store atomic i32 40, ptr %odd release, align 1
  atomicrmw add ptr %odd, i32 %a seq_cst, align 1
  %r = atomicrmw xchg ptr %odd, i32 0 seq_cst, align 1
  ret i32 %r
}

define double @accumulate(ptr %p, double %a) {
  store atomic double 2.5, ptr %p monotonic, align 8
  atomicrmw fadd ptr %p, double %a seq_cst
  %r = atomicrmw xchg ptr %p, double 0.0 seq_cst
  ret double %r
}

declare i32 @llvm.vector.reduce.or.v4i32(<4 x i32>)
