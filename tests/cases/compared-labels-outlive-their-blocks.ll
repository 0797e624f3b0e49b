; Jumps with different targets compare labels. The only jump that would land on them is dead, and they still differ.
; run: f(1) == 3
@count = global i32 0

define i32 @f(i32 %step) {
entry:
  switch i32 0, label %outer [ i32 30408707, label %dead ]
dead:
  br label %first
first:
  indirectbr ptr null, [label %inner, label %first, label %dead, label %outer]
outer:
  %left = phi i32 [ 6, %entry ], [ 0, %first ], [ %least, %again ]
  %fewer = sub i32 %left, 1
  indirectbr ptr blockaddress(@f, %inner), [label %dead, label %inner]
inner:
  %less = phi i32 [ %fewer, %outer ], [ 0, %first ], [ %least, %again ]
  %least = sub i32 %less, 1
  %more = icmp sgt i32 %least, 0
  %old = load i32, ptr @count
  %new = add i32 %old, %step
  store i32 %new, ptr @count
  br i1 %more, label %again, label %exit
again:
  indirectbr ptr blockaddress(@f, %outer), [label %outer, label %inner]
exit:
  ret i32 %new
}
