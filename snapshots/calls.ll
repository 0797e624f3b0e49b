; Calling conventions, saved registers and tail calls.

define i32 @keeps_a_value(i32 %a) {
  %b = call i32 @unary(i32 %a)
  %r = add i32 %a, %b
  ret i32 %r
}

define double @mixed_arguments(i32 %a, i64 %b, float %x, double %y, float %z, i32 %c) {
  %r = call double @mixed(i32 %c, i64 %b, float %z, double %y, float %x, i32 %a)
  %sum = fadd double %r, %y
  ret double %sum
}

define void @calls_variadic(ptr %format, double %x) {
  call void (ptr, ...) @variadic(ptr %format, double %x, i32 7)
  ret void
}

define void @is_variadic(i32 %count, ...) {
  %list = alloca [3 x i32], align 4
  call void @llvm.va_start.p0(ptr %list)
  call void @consume(ptr %list)
  ret void
}

define i32 @by_value(i32 %a, ptr byval([5 x i32]) align 4 %record) {
  %end = getelementptr i32, ptr %record, i32 4
  %last = load i32, ptr %end, align 4
  %first = load i32, ptr %record, align 4
  %r = sub i32 %last, %first
  ret i32 %r
}

define void @tail_call_if_set(ptr %p, ptr %handler) {
entry:
  %is_null = icmp eq ptr %handler, null
  br i1 %is_null, label %exit, label %call
call:
  tail call void %handler(ptr %p)
  br label %exit
exit:
  ret void
}

declare dso_local i32 @unary(i32)
declare dso_local double @mixed(i32, i64, float, double, float, i32)
declare dso_local void @variadic(ptr, ...)
declare dso_local void @consume(ptr)
declare void @llvm.va_start.p0(ptr)
