; A frame beyond every target's offset range, with a call in the middle and an argument on the stack.
; affirm: 1
; run: far(1, 2, 3, 4, 5, 1.5) == 492.265625

declare void @use(i32)

define double @far(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, double %x) {
  %frame = alloca [70000 x i8], align 8
  %p0 = getelementptr i8, ptr %frame, i32 256
  %v0 = fadd double %x, 0.0
  store volatile double %v0, ptr %p0
  %p1 = getelementptr i8, ptr %frame, i32 1024
  %v1 = fadd double %x, 1.0
  store volatile double %v1, ptr %p1
  %p2 = getelementptr i8, ptr %frame, i32 4096
  %v2 = fadd double %x, 2.0
  store volatile double %v2, ptr %p2
  %p3 = getelementptr i8, ptr %frame, i32 32768
  %v3 = fadd double %x, 3.0
  store volatile double %v3, ptr %p3
  %p4 = getelementptr i8, ptr %frame, i32 69992
  %v4 = fadd double %x, 4.0
  store volatile double %v4, ptr %p4
  call void @use(i32 %a)
  %back0 = load volatile double, ptr %p0
  %s0 = fmul double %x, %back0
  %back1 = load volatile double, ptr %p1
  %s1 = fmul double %s0, %back1
  %back2 = load volatile double, ptr %p2
  %s2 = fmul double %s1, %back2
  %back3 = load volatile double, ptr %p3
  %s3 = fmul double %s2, %back3
  %back4 = load volatile double, ptr %p4
  %s4 = fmul double %s3, %back4
  %last = sitofp i32 %e to double
  %r = fadd double %s4, %last
  ret double %r
}
