; A loop with two entries, two edges between the same blocks, and a predecessor that nothing reaches.
; affirm: 1
; run: irreducible(1) == 2
; run: irreducible(2) == 8
; run: irreducible(5) == 26
; run: irreducible(6) == 50
; run: twice(1) == 2
; run: twice(7) == 8
; run: twice(2) == 9

define i32 @irreducible(i32 %n) {
entry:
  %odd = trunc i32 %n to i1
  br i1 %odd, label %left, label %right
left:
  %ln = phi i32 [ %n, %entry ], [ %rless, %right ]
  %lv = phi i32 [ 1, %entry ], [ %sum, %right ]
  %product = shl i32 %lv, 1
  %lless = sub i32 %ln, 1
  %lagain = icmp sgt i32 %lless, 0
  br i1 %lagain, label %right, label %done
right:
  %rn = phi i32 [ %n, %entry ], [ %lless, %left ]
  %rv = phi i32 [ 1, %entry ], [ %product, %left ]
  %sum = add i32 %rv, 3
  %rless = sub i32 %rn, 1
  %ragain = icmp sgt i32 %rless, 0
  br i1 %ragain, label %left, label %done
done:
  %r = phi i32 [ %product, %left ], [ %sum, %right ]
  ret i32 %r
}

define i32 @twice(i32 %a) {
entry:
  %more = add i32 %a, 1
  switch i32 %a, label %other [ i32 1, label %done  i32 7, label %done ]
other:
  %small = icmp ult i32 %a, 5
  br i1 %small, label %done, label %done
nowhere:
  br label %done
done:
  %r = phi i32 [ %more, %entry ], [ %more, %entry ], [ 9, %other ], [ 9, %other ], [ 0, %nowhere ]
  ret i32 %r
}
