; An i1 argument on the stack is read from the wrong end of its word.
; run: f(0, 0, 0, 0, 1) == 1

target triple = "powerpc-unknown-linux-gnu"

define i32 @f(i64 %a, i64 %b, i64 %c, i64 %d, i1 zeroext %bit) {
  %word = zext i1 %bit to i32
  ret i32 %word
}
