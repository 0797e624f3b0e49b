; A load stays before the store or call that overwrites what it read, even if its only user comes after.
; affirm: 1
; run: across_store(100) == 105
; run: across_call(100) == 105
; run: aliased(arena+8, arena+8) == 2
; run: aliased(arena+8, arena+12) == 1

@cell = global i32 5

define i32 @across_store(i32 %a) {
  %old = load i32, ptr @cell
  store i32 77, ptr @cell
  %r = add i32 %a, %old
  ret i32 %r
}

define internal void @overwrite() {
  store i32 77, ptr @cell
  ret void
}

define i32 @across_call(i32 %a) {
  %old = load i32, ptr @cell
  call void @overwrite()
  %r = add i32 %a, %old
  ret i32 %r
}

define i32 @aliased(ptr %p, ptr %q) {
  store i32 1, ptr %p
  store i32 2, ptr %q
  %r = load i32, ptr %p
  ret i32 %r
}
