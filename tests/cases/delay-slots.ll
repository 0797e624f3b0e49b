; What moves into a delay slot keeps its order with the memory that it overlaps, and does no harm on the other path.
; affirm: 1
; run: overlapping(0) == 1
; run: overlapping(-1) == 2
; run: guarded(0, 5) == 5
; run: guarded(1, 5) == 40
; run: fill(7) == 7
; run: both_parts(47, 5) == 92
; run: both_parts(-47, 5) == -92

@cell = global [4 x i32] zeroinitializer, align 8
@bytes = global [9 x i8] zeroinitializer

define internal i32 @store_then_test(ptr %p, i32 %x) noinline {
  store i32 %x, ptr %p
  %last = getelementptr i8, ptr %p, i32 3
  %byte = load i8, ptr %last
  %is_zero = icmp eq i8 %byte, 0
  br i1 %is_zero, label %zero, label %other
zero:
  ret i32 1
other:
  ret i32 2
}

define i32 @overlapping(i32 %x) {
  %r = call i32 @store_then_test(ptr @cell, i32 %x)
  ret i32 %r
}

define i32 @guarded(i32 %is_there, i32 %x) {
entry:
  %c = icmp ne i32 %is_there, 0
  %p = select i1 %c, ptr @cell, ptr null
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %done, label %use
use:
  %old = load i32, ptr %p
  %scaled = shl i32 %x, 3
  store i32 %old, ptr getelementptr (i8, ptr @cell, i32 4)
  br label %done
done:
  %r = phi i32 [ %x, %entry ], [ %scaled, %use ]
  ret i32 %r
}

define i32 @fill(i32 %n) {
entry:
  %end = getelementptr i8, ptr @bytes, i32 %n
  %value = trunc i32 %n to i8
  br label %loop
loop:
  %p = phi ptr [ @bytes, %entry ], [ %next, %loop ]
  store i8 %value, ptr %p
  %next = getelementptr i8, ptr %p, i32 1
  %more = icmp ne ptr %next, %end
  br i1 %more, label %loop, label %done
done:
  %first = load i8, ptr @bytes
  %beyond = load i8, ptr %end
  %sum = add i8 %first, %beyond
  %r = zext i8 %sum to i32
  ret i32 %r
}

define i32 @both_parts(i32 %a, i32 %b) {
  %quotient = sdiv i32 %a, %b
  %remainder = srem i32 %a, %b
  %twice = shl i32 %quotient, 1
  %eight = shl i32 %quotient, 3
  %tens = add i32 %twice, %eight
  %r = add i32 %tens, %remainder
  ret i32 %r
}
