; After a byval argument whose size is no multiple of 4, the callee looks for the next one in the wrong register.
; run: f(arena+0, 7) == 7

target triple = "armv7-unknown-linux-gnueabihf"

define i16 @f(ptr byval([6 x i8]) align 4 %copy, i16 %next) {
  ret i16 %next
}
