; Address modes, narrow and unaligned accesses, and large frames.

@table = dso_local global [64 x i32] zeroinitializer, align 4

define i32 @indexed(ptr %halves, i32 %i) {
  %half_address = getelementptr i16, ptr %halves, i32 %i
  %half = load i16, ptr %half_address, align 2
  %index = sext i16 %half to i32
  %address = getelementptr i32, ptr @table, i32 %index
  %r = load i32, ptr %address, align 4
  ret i32 %r
}

define void @neighbours(ptr %record, i32 %a, i32 %b, i32 %c) {
  store i32 %a, ptr %record, align 4
  %second = getelementptr i32, ptr %record, i32 1
  store i32 %b, ptr %second, align 4
  %third = getelementptr i32, ptr %record, i32 2
  store i32 %c, ptr %third, align 4
  ret void
}

define void @increment_unaligned(ptr %p) {
  %old = load i32, ptr %p, align 1
  %new = add i32 %old, 1
  store i32 %new, ptr %p, align 1
  ret void
}

define i32 @large_frame() {
  %buffer = alloca [70000 x i8], align 4
  call void @fill(ptr %buffer)
  %end = getelementptr i8, ptr %buffer, i32 69996
  %r = load i32, ptr %end, align 4
  ret i32 %r
}

define void @variable_frame(i32 %size) {
  %buffer = alloca i8, i32 %size, align 8
  call void @fill(ptr %buffer)
  ret void
}

declare dso_local void @fill(ptr)
