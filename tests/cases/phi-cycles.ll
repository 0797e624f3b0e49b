; Phis that permute each other are copied in parallel, and a phi that outlives its update keeps its old value.
; affirm: 1
; run: rotate(1) == 115.5
; run: rotate(2) == 238.5
; run: rotate(3) == 304.5
; run: rotate(4) == 130.5
; run: lost_copy(1) == 1
; run: lost_copy(4) == 27

define double @rotate(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %a = phi i32 [ 1, %entry ], [ %b, %loop ]
  %b = phi i32 [ 2, %entry ], [ %c, %loop ]
  %c = phi i32 [ 3, %entry ], [ %a, %loop ]
  %x = phi double [ 0.5, %entry ], [ %y, %loop ]
  %y = phi double [ 8.0, %entry ], [ %x, %loop ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %n
  br i1 %again, label %loop, label %done
done:
  %hundreds = mul i32 %a, 100
  %tens = mul i32 %b, 10
  %upper = add i32 %hundreds, %tens
  %digits = add i32 %upper, %c
  %whole = sitofp i32 %digits to double
  %difference = fsub double %x, %y
  %r = fadd double %whole, %difference
  ret double %r
}

define i32 @lost_copy(i32 %n) {
entry:
  br label %loop
loop:
  %left = phi i32 [ %n, %entry ], [ %less, %loop ]
  %old = phi i32 [ 1, %entry ], [ %new, %loop ]
  %new = mul i32 %old, 3
  %less = sub i32 %left, 1
  %again = icmp ne i32 %less, 0
  br i1 %again, label %loop, label %done
done:
  ret i32 %old
}
