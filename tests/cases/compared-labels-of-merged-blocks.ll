; From either jump alone, `%x` and `%y` do the same, so their code may be merged. The other must still tell them apart.
; run: f(0, 0) == 7
; run: f(0, 1) == 7
; run: f(1, 0) == 1
; run: f(1, 1) == 2
; run: g(0, 0) == 1
; run: g(0, 1) == 2
; run: g(1, 0) == 7
; run: g(1, 1) == 7
@of_f = constant [2 x ptr] [ptr blockaddress(@f, %x), ptr blockaddress(@f, %y)]
@of_g = constant [2 x ptr] [ptr blockaddress(@g, %x), ptr blockaddress(@g, %y)]

define i32 @f(i1 %which, i32 %index) {
entry:
  %place = getelementptr ptr, ptr @of_f, i32 %index
  %label = load ptr, ptr %place
  br i1 %which, label %one, label %two
one:
  indirectbr ptr %label, [label %x, label %y, label %never]
two:
  indirectbr ptr %label, [label %x, label %y]
x:
  %i = phi i32 [ 1, %one ], [ 7, %two ]
  ret i32 %i
y:
  %j = phi i32 [ 2, %one ], [ 7, %two ]
  ret i32 %j
never:
  ret i32 5
}

define i32 @g(i1 %which, i32 %index) {
entry:
  %place = getelementptr ptr, ptr @of_g, i32 %index
  %label = load ptr, ptr %place
  br i1 %which, label %one, label %two
one:
  indirectbr ptr %label, [label %x, label %y, label %never]
two:
  indirectbr ptr %label, [label %x, label %y]
x:
  %i = phi i32 [ 7, %one ], [ 1, %two ]
  br label %exit
y:
  %j = phi i32 [ 7, %one ], [ 2, %two ]
  br label %exit
exit:
  %result = phi i32 [ %i, %x ], [ %j, %y ]
  ret i32 %result
never:
  ret i32 5
}
