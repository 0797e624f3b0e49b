; A struct split between registers and stack is a copy of its own, and a struct result goes through memory.
; affirm: 1
; run: caller(3) == 50003

define void @callee(ptr sret([2 x i32]) align 4 %result, i32 %a, ptr byval([5 x i32]) align 4 %copy) {
  %first = load i32, ptr %copy
  %end = getelementptr i32, ptr %copy, i32 4
  %last = load i32, ptr %end
  store i32 0, ptr %copy
  %both = add i32 %first, %last
  %sum = add i32 %both, %a
  store i32 %sum, ptr %result
  ret void
}

define i32 @caller(i32 %a) {
  %original = alloca [5 x i32], align 4
  %result = alloca [2 x i32], align 4
  store i32 %a, ptr %original
  %end = getelementptr i32, ptr %original, i32 4
  store i32 40, ptr %end
  call void @callee(ptr sret([2 x i32]) align 4 %result, i32 7, ptr byval([5 x i32]) align 4 %original)
  %sum = load i32, ptr %result
  %kept = load i32, ptr %original
  %scaled = mul i32 %sum, 1000
  %r = add i32 %scaled, %kept
  ret i32 %r
}
