; Before the prologue, a parameter lies where arguments do afterwards. Its old value is compared, not its new one.
; run: f(arena+0, 5) == 1

declare void @report(i32, i32, i32, i32)

define i32 @f(ptr byval([8 x i8]) align 4 %copy, i32 %new) {
entry:
  %old = load i32, ptr %copy, align 4
  store i32 7, ptr %copy, align 4
  %same = icmp eq i32 %old, 7
  br i1 %same, label %rare, label %exit
rare:
  call void @report(i32 %new, i32 1, i32 2, i32 3)
  ret i32 0
exit:
  ret i32 1
}
