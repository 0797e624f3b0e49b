; The address of the copy of a byval argument is kept across a variable-size alloca, which moves the copy.
; run: f(arena+0, 80)

target triple = "powerpc-unknown-linux-gnu"

@source = global [40 x i8] zeroinitializer, align 8

declare void @before(ptr byval([1 x i8]) align 4)
declare void @take(ptr byval([8 x i8]) align 8)
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)

define void @f(ptr %pair, i32 %size) "target-cpu"="ppc" {
  call void @before(ptr byval([1 x i8]) align 4 %pair)
  %local = alloca i8, i32 %size, align 32
  call void @llvm.memcpy.p0.p0.i32(ptr align 32 %local, ptr align 8 @source, i32 40, i1 false)
  call void @take(ptr byval([8 x i8]) align 8 %pair)
  ret void
}
