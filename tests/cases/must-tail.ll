; A `musttail` call permutes arguments in place, whether they are on the stack, `byval` or unnamed.
; affirm: 1
; run: rotate(3, 1, 2, 3, 4, 5, 6, 7, 8, 9) == 49
; run: exchange(arena, 3) == 19
; run: exchange(arena, 4) == -19
; run: unnamed(40) == 42
; run: narrow(200) == 201

define i32 @rotate(i32 %left, i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i64 %kept) {
  %done = icmp eq i32 %left, 0
  br i1 %done, label %end, label %again
again:
  %fewer = sub i32 %left, 1
  %r = musttail call i32 @rotate(i32 %fewer, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i32 %a, i64 %kept)
  ret i32 %r
end:
  %tens = mul i32 %a, 10
  %low = trunc i64 %kept to i32
  %sum = add i32 %tens, %low
  ret i32 %sum
}

define internal void @swap(ptr sret(i32) %out, ptr byval([20 x i32]) align 4 %a, ptr byval([20 x i32]) align 4 %b, i32 %left) {
  %done = icmp eq i32 %left, 0
  br i1 %done, label %end, label %again
again:
  %fewer = sub i32 %left, 1
  musttail call void @swap(ptr sret(i32) %out, ptr byval([20 x i32]) align 4 %b, ptr byval([20 x i32]) align 4 %a, i32 %fewer)
  ret void
end:
  %last = getelementptr i32, ptr %b, i32 19
  %x = load i32, ptr %a
  %y = load i32, ptr %last
  %r = sub i32 %x, %y
  store i32 %r, ptr %out
  ret void
}

@low = constant [20 x i32] [i32 1, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 1]
@high = constant [20 x i32] [i32 20, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 0, i32 20]

define i32 @exchange(ptr %out, i32 %times) {
  call void @swap(ptr sret(i32) %out, ptr byval([20 x i32]) align 4 @low, ptr byval([20 x i32]) align 4 @high, i32 %times)
  %r = load i32, ptr %out
  ret i32 %r
}

define internal i32 @next(i32 %a, ...) {
  %r = add i32 %a, 1
  ret i32 %r
}

define internal i32 @thunk(i32 %a, ...) {
  %b = add i32 %a, 1
  %r = musttail call i32 (i32, ...) @next(i32 %b, ...)
  ret i32 %r
}

define i32 @unnamed(i32 %a) {
  %r = call i32 (i32, ...) @thunk(i32 %a, double 1.0, i32 2)
  ret i32 %r
}

define internal zeroext i8 @successor(i8 zeroext %a) {
  %r = add i8 %a, 1
  ret i8 %r
}

define zeroext i8 @narrow(i8 zeroext %a) {
  %r = musttail call zeroext i8 @successor(i8 zeroext %a)
  ret i8 %r
}
