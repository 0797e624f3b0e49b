; A musttail call that passes on other memory by value overwrites the return address.
; run: f(arena+0, arena+64) == 7

target triple = "i686-unknown-linux-gnu"

define i32 @seven(ptr byval([32 x i8]) align 4 %copy, ptr %other) noinline {
  ret i32 7
}

define i32 @f(ptr byval([32 x i8]) align 4 %copy, ptr %other) "target-cpu"="pentium4" {
  %result = musttail call i32 @seven(ptr byval([32 x i8]) align 4 %other, ptr %other)
  ret i32 %result
}
