; Frames of every shape, each of which makes a call: with saved floats, shrink-wrapped, with several exits, of variable
; size, beyond every short offset, variadic, and with a callee that pops its result's address.
; run: floats(3) == 41
; run: wrapped(0) == 7
; run: wrapped(5) == 11
; run: exits(1) == 2
; run: exits(2) == 5
; run: exits(9) == 20
; run: dynamic(5) == 11
; run: medium(4) == 9
; run: large(4) == 9
; run: both(4) == 9
; run: spread(2) == 5
; run: popping(6) == 13

define i32 @next(i32 %x) noinline {
  %y = add i32 %x, 1
  ret i32 %y
}

define i32 @read(ptr %p) noinline {
  %x = load i32, ptr %p
  %y = tail call i32 @next(i32 %x)
  ret i32 %y
}

define i32 @floats(i32 %x) {
  %a = sitofp i32 %x to double
  %b = fmul double %a, %a
  %c = fmul double %b, %a
  %y = call i32 @next(i32 %x)
  %d = sitofp i32 %y to double
  %e = fadd double %d, %b
  %f = fadd double %e, %c
  %g = fptosi double %f to i32
  %z = call i32 @next(i32 %g)
  ret i32 %z
}

define i32 @wrapped(i32 %x) {
  %is_zero = icmp eq i32 %x, 0
  br i1 %is_zero, label %done, label %work
work:
  %y = call i32 @next(i32 %x)
  %sum = add i32 %x, %y
  br label %done
done:
  %result = phi i32 [ 7, %0 ], [ %sum, %work ]
  ret i32 %result
}

define i32 @exits(i32 %x) {
  %buffer = alloca [10 x i32]
  store i32 %x, ptr %buffer
  %y = call i32 @read(ptr %buffer)
  %is_first = icmp eq i32 %y, 2
  br i1 %is_first, label %first, label %other
first:
  ret i32 %y
other:
  %sum = add i32 %x, %y
  %is_second = icmp eq i32 %y, 3
  br i1 %is_second, label %second, label %third
second:
  ret i32 %sum
third:
  %z = call i32 @next(i32 %sum)
  ret i32 %z
}

define i32 @dynamic(i32 %x) {
  br label %loop
loop:
  %count = phi i32 [ 1, %0 ], [ %more, %loop ]
  %stack = call ptr @llvm.stacksave()
  %buffer = alloca i32, i32 %count
  store i32 %count, ptr %buffer
  %more = call i32 @read(ptr %buffer)
  call void @llvm.stackrestore(ptr %stack)
  %goes_on = icmp ult i32 %count, %x
  br i1 %goes_on, label %loop, label %done
done:
  %sum = add i32 %x, %more
  ret i32 %sum
}

define i32 @medium(i32 %x) {
  %buffer = alloca [100 x i32]
  store i32 %x, ptr %buffer
  %y = call i32 @read(ptr %buffer)
  %sum = add i32 %x, %y
  ret i32 %sum
}

define i32 @large(i32 %x) {
  %buffer = alloca [26001 x i32]
  store i32 %x, ptr %buffer
  %y = call i32 @read(ptr %buffer)
  %sum = add i32 %x, %y
  ret i32 %sum
}

define i32 @both(i32 %x) {
  %fixed = alloca [26001 x i32]
  %varying = alloca i32, i32 %x
  %a = sitofp i32 %x to double
  store volatile double %a, ptr %fixed, align 4
  store i32 %x, ptr %varying
  %y = call i32 @read(ptr %varying)
  %b = sitofp i32 %y to double
  %c = fadd double %a, %b
  %sum = fptosi double %c to i32
  ret i32 %sum
}

define i32 @variadic(i32 %x, ...) noinline {
  %list = alloca [12 x i8], align 4
  call void @llvm.va_start(ptr %list)
  %y = call i32 @next(i32 %x)
  call void @llvm.va_end(ptr %list)
  ret i32 %y
}

define i32 @spread(i32 %x) {
  %y = call i32 (i32, ...) @variadic(i32 %x, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9)
  %sum = add i32 %x, %y
  ret i32 %sum
}

define void @fill(ptr sret([4 x i32]) %result, i32 %x) noinline {
  store i32 %x, ptr %result
  ret void
}

define i32 @popping(i32 %x) {
  %buffer = alloca [4 x i32]
  call void @fill(ptr sret([4 x i32]) %buffer, i32 %x)
  %y = call i32 @read(ptr %buffer)
  %sum = add i32 %x, %y
  ret i32 %sum
}

declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
declare void @llvm.va_start(ptr)
declare void @llvm.va_end(ptr)
