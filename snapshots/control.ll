; Loops, short conditional blocks, selects and switches.

define i32 @sum(ptr %start, i32 %count) {
entry:
  %is_empty = icmp eq i32 %count, 0
  br i1 %is_empty, label %exit, label %loop
loop:
  %p = phi ptr [ %start, %entry ], [ %next, %loop ]
  %left = phi i32 [ %count, %entry ], [ %fewer, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %next = getelementptr i32, ptr %p, i32 1
  %element = load i32, ptr %p, align 4
  %more = add i32 %total, %element
  %fewer = add i32 %left, -1
  %is_done = icmp eq i32 %fewer, 0
  br i1 %is_done, label %exit, label %loop
exit:
  %r = phi i32 [ 0, %entry ], [ %more, %loop ]
  ret i32 %r
}

define i32 @store_if_less(ptr %p, i32 %a, i32 %b) {
entry:
  %is_less = icmp slt i32 %a, %b
  br i1 %is_less, label %store, label %exit
store:
  store i32 %a, ptr %p, align 4
  br label %exit
exit:
  %r = xor i32 %a, %b
  ret i32 %r
}

define i32 @saturating_difference(i32 %a, i32 %b) {
  %is_less = icmp ult i32 %a, %b
  %difference = sub i32 %a, %b
  %r = select i1 %is_less, i32 0, i32 %difference
  ret i32 %r
}

define i32 @count_if(i32 %count, i32 %a) {
  %is_large = icmp ugt i32 %a, 65535
  %one = zext i1 %is_large to i32
  %r = add i32 %count, %one
  ret i32 %r
}

define i32 @dispatch(i32 %op, i32 %a, i32 %b) {
entry:
  switch i32 %op, label %other [
    i32 0, label %add
    i32 1, label %sub
    i32 2, label %and
    i32 3, label %or
    i32 4, label %xor
  ]
add:
  %sum = add i32 %a, %b
  ret i32 %sum
sub:
  %difference = sub i32 %a, %b
  ret i32 %difference
and:
  %both = and i32 %a, %b
  ret i32 %both
or:
  %any = or i32 %a, %b
  ret i32 %any
xor:
  %either = xor i32 %a, %b
  ret i32 %either
other:
  ret i32 -1
}
