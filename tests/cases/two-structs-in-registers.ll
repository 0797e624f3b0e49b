; Two small structs that both arrive in registers are two copies.
; affirm: 1
; run: caller(3) == 307

define i32 @callee(ptr byval(i32) align 4 %first, ptr byval(i32) align 4 %second) {
  %a = load volatile i32, ptr %first
  %b = load volatile i32, ptr %second
  %scaled = mul i32 %a, 100
  %r = add i32 %scaled, %b
  ret i32 %r
}

define i32 @caller(i32 %a) {
  %first = alloca i32, align 4
  %second = alloca i32, align 4
  store i32 %a, ptr %first
  store i32 7, ptr %second
  %r = call i32 @callee(ptr byval(i32) align 4 %first, ptr byval(i32) align 4 %second)
  ret i32 %r
}
