; An `indirectbr` may list a block whose address is never taken. MIPS has a slot to fill from a successor here.
; run: f(1, 0) == 1
; run: f(1, 1) == 2
; run: f(0, 1) == 7
@labels = constant [2 x ptr] [ptr blockaddress(@f, %x), ptr blockaddress(@f, %y)]

define i32 @f(i32 %jumps, i32 %index) {
entry:
  %stays = icmp eq i32 %jumps, 0
  br i1 %stays, label %exit, label %jump
jump:
  %place = getelementptr ptr, ptr @labels, i32 %index
  %label = load ptr, ptr %place
  indirectbr ptr %label, [label %x, label %y, label %never]
x:
  ret i32 1
y:
  ret i32 2
never:
  ret i32 5
exit:
  ret i32 7
}
