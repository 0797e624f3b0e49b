; A sign-extended i1 argument on the stack is taken to be 0 or 1.
; run: f(0, 0, 0, 0, 1) == 1

target triple = "powerpc-unknown-linux-gnu"

define i32 @f(i64 %a, i64 %b, i64 %c, i64 %d, i1 signext %bit) {
  %word = zext i1 %bit to i32
  ret i32 %word
}
