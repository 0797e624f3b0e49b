; The program that `sample-1.profile` was taken from, in two runs with no argument. Neither file may change.
source_filename = "sample.c"

@total = global i32 0

define internal i32 @step(i32 %n) noinline {
entry:
  %kind = and i32 %n, 7
  switch i32 %kind, label %done [ i32 1, label %rare
                                  i32 2, label %done
                                  i32 3, label %done ]
rare:
  store volatile i32 %n, ptr @total
  br label %done
done:
  %result = phi i32 [ 1, %entry ], [ 1, %entry ], [ 1, %entry ], [ 2, %rare ]
  ret i32 %result
}

define i32 @main(i32 %count) {
entry:
  %is_usual = icmp eq i32 %count, 1
  br i1 %is_usual, label %loop, label %never
never:
  store volatile i32 99, ptr @total
  ret i32 1
loop:
  %n = phi i32 [ 0, %entry ], [ %next, %loop ]
  %ignored = call i32 @step(i32 %n)
  %next = add i32 %n, 1
  %goes_on = icmp ult i32 %next, 100
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 0
}
