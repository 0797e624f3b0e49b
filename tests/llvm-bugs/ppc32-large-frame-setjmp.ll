; In a frame of over 32 KiB with a frame pointer, the epilogue moves that pointer before it restores registers by it.
; run: f(arena+0)

target triple = "powerpc-unknown-linux-gnu"

declare i32 @_setjmp(ptr) returns_twice

define i32 @f(ptr %word) "target-cpu"="ppc" {
  %large = alloca [32664 x i8], align 4
  %buffer = alloca [592 x i8], align 16
  store volatile i8 0, ptr %large
  %first = call i32 @_setjmp(ptr %buffer) returns_twice
  %result = load i32, ptr %word, align 4
  ret i32 %result
}
