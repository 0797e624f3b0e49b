; An atomic unsigned maximum of bytes compares memory with a constant that is sign-extended.
; run: f(252) == 252

target triple = "powerpc-unknown-linux-gnu"

@bytes = global [4 x i8] zeroinitializer, align 4

define i32 @f(i32 %word) "target-cpu"="ppc" {
  %first = trunc i32 %word to i8
  %at = getelementptr i8, ptr @bytes, i32 1
  store volatile i8 %first, ptr %at
  %old = atomicrmw umax ptr %at, i8 200 monotonic
  %new = load volatile i8, ptr %at
  %result = zext i8 %new to i32
  ret i32 %result
}
