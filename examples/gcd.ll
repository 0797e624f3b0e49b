; Euclid's algorithm. With no triple, `affirm check` runs it on every target.
; run: gcd(1071, 462) == 21
; run: gcd(17, 0) == 17
; run: gcd(0xffffffff, 0xffff) == 0xffff

define i32 @gcd(i32 %a, i32 %b) {
entry:
  br label %test
test:
  %x = phi i32 [ %a, %entry ], [ %y, %step ]
  %y = phi i32 [ %b, %entry ], [ %rest, %step ]
  %done = icmp eq i32 %y, 0
  br i1 %done, label %exit, label %step
step:
  %rest = urem i32 %x, %y
  br label %test
exit:
  ret i32 %x
}
