; A 64-bit sum whose terms turn out to be constants late gets a carry too many.
; run: f(0) == 0x1f46f4

target triple = "powerpc-unknown-linux-gnu"

@sums = global <2 x i64> zeroinitializer

define i32 @f(i32 %word) "target-cpu"="ppc" {
  %half = and i32 %word, 65535
  %lane = lshr i32 %half, 31
  %terms = insertelement <2 x i64> zeroinitializer, i64 -140737479901185, i32 %lane
  %is_odd = trunc i32 %word to i1
  br i1 %is_odd, label %never, label %add

never:
  unreachable

add:
  %sums = add <2 x i64> %terms, <i64 8944477443502167, i64 127>
  store <2 x i64> %sums, ptr @sums
  %high = load volatile i32, ptr @sums
  ret i32 %high
}
