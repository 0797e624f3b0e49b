; A musttail call stores only one byte of an extended i1, and leaves the rest of the word as the caller had it.
; run: f(1, 0)

target triple = "i686-unknown-linux-gnu"

declare i32 @first(i1 signext, i1 zeroext)

define i32 @f(i1 signext %bit, i1 zeroext %other) {
  %result = musttail call i32 @first(i1 signext %other, i1 zeroext %other)
  ret i32 %result
}
