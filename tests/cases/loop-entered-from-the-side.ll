; A folded branch leaves an irreducible loop only its other entrance, so a phi gives way to a value defined after it.
; run: f(1) == 0.0

define double @f(i32 %rounds) {
entry:
  br i1 true, label %side, label %head

head:
  %byte = phi i8 [ 0, %entry ], [ %shifted, %side ]
  %result = uitofp i8 %byte to double
  %again = icmp eq i32 %rounds, 0
  br i1 %again, label %latch, label %exit

latch:
  br label %side

side:
  %carried = phi i8 [ 0, %entry ], [ %byte, %latch ]
  %shifted = lshr i8 %carried, 3
  br label %head

exit:
  ret double %result
}
