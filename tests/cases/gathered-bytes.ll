; Neighbouring bytes may become one load, but only all of them, in order, and with no store before their union.
; affirm: 1
; run: little_word(0) == 0xb4a39281
; run: little_word(3) == 0xe7d6c5b4
; run: big_word(0) == 0x8192a3b4
; run: big_word(3) == 0xb4c5d6e7
; run: little_half(0) == 0xa392
; run: little_half(3) == 0xd6c5
; run: big_half(0) == 0x8192
; run: big_half(3) == 0xb4c5
; run: shuffled(0) == 0xa3b49281
; run: shuffled(3) == 0xd6e7c5b4
; run: three(0) == 0xa39281
; run: three(3) == 0xd6c5b4
; run: store_between(2) == 0xb4a3

@bytes = global [8 x i8] c"\81\92\A3\B4\C5\D6\E7\F8"

define i32 @little_word(i32 %i) {
  %p = getelementptr i8, ptr @bytes, i32 %i
  %p0 = getelementptr i8, ptr %p, i32 0
  %b0 = load i8, ptr %p0
  %w0 = zext i8 %b0 to i32
  %p1 = getelementptr i8, ptr %p, i32 1
  %b1 = load i8, ptr %p1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %r1 = or i32 %w0, %s1
  %p2 = getelementptr i8, ptr %p, i32 2
  %b2 = load i8, ptr %p2
  %w2 = zext i8 %b2 to i32
  %s2 = shl i32 %w2, 16
  %r2 = or i32 %r1, %s2
  %p3 = getelementptr i8, ptr %p, i32 3
  %b3 = load i8, ptr %p3
  %w3 = zext i8 %b3 to i32
  %s3 = shl i32 %w3, 24
  %r3 = or i32 %r2, %s3
  ret i32 %r3
}

define i32 @big_word(i32 %i) {
  %p = getelementptr i8, ptr @bytes, i32 %i
  %p0 = getelementptr i8, ptr %p, i32 3
  %b0 = load i8, ptr %p0
  %w0 = zext i8 %b0 to i32
  %p1 = getelementptr i8, ptr %p, i32 2
  %b1 = load i8, ptr %p1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %r1 = or i32 %w0, %s1
  %p2 = getelementptr i8, ptr %p, i32 1
  %b2 = load i8, ptr %p2
  %w2 = zext i8 %b2 to i32
  %s2 = shl i32 %w2, 16
  %r2 = or i32 %r1, %s2
  %p3 = getelementptr i8, ptr %p, i32 0
  %b3 = load i8, ptr %p3
  %w3 = zext i8 %b3 to i32
  %s3 = shl i32 %w3, 24
  %r3 = or i32 %r2, %s3
  ret i32 %r3
}

define i32 @little_half(i32 %i) {
  %p = getelementptr i8, ptr @bytes, i32 %i
  %p0 = getelementptr i8, ptr %p, i32 1
  %b0 = load i8, ptr %p0
  %w0 = zext i8 %b0 to i32
  %p1 = getelementptr i8, ptr %p, i32 2
  %b1 = load i8, ptr %p1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %r1 = or i32 %w0, %s1
  ret i32 %r1
}

define i32 @big_half(i32 %i) {
  %p = getelementptr i8, ptr @bytes, i32 %i
  %p0 = getelementptr i8, ptr %p, i32 1
  %b0 = load i8, ptr %p0
  %w0 = zext i8 %b0 to i32
  %p1 = getelementptr i8, ptr %p, i32 0
  %b1 = load i8, ptr %p1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %r1 = or i32 %w0, %s1
  ret i32 %r1
}

define i32 @shuffled(i32 %i) {
  %p = getelementptr i8, ptr @bytes, i32 %i
  %p0 = getelementptr i8, ptr %p, i32 0
  %b0 = load i8, ptr %p0
  %w0 = zext i8 %b0 to i32
  %p1 = getelementptr i8, ptr %p, i32 1
  %b1 = load i8, ptr %p1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %r1 = or i32 %w0, %s1
  %p2 = getelementptr i8, ptr %p, i32 3
  %b2 = load i8, ptr %p2
  %w2 = zext i8 %b2 to i32
  %s2 = shl i32 %w2, 16
  %r2 = or i32 %r1, %s2
  %p3 = getelementptr i8, ptr %p, i32 2
  %b3 = load i8, ptr %p3
  %w3 = zext i8 %b3 to i32
  %s3 = shl i32 %w3, 24
  %r3 = or i32 %r2, %s3
  ret i32 %r3
}

define i32 @three(i32 %i) {
  %p = getelementptr i8, ptr @bytes, i32 %i
  %p0 = getelementptr i8, ptr %p, i32 0
  %b0 = load i8, ptr %p0
  %w0 = zext i8 %b0 to i32
  %p1 = getelementptr i8, ptr %p, i32 1
  %b1 = load i8, ptr %p1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %r1 = or i32 %w0, %s1
  %p2 = getelementptr i8, ptr %p, i32 2
  %b2 = load i8, ptr %p2
  %w2 = zext i8 %b2 to i32
  %s2 = shl i32 %w2, 16
  %r2 = or i32 %r1, %s2
  ret i32 %r2
}

define i32 @store_between(i32 %i) {
  %p = getelementptr i8, ptr @bytes, i32 %i
  %q = getelementptr i8, ptr %p, i32 1
  %low = load i8, ptr %p
  %high = load i8, ptr %q
  store i8 %high, ptr %p
  %l = zext i8 %low to i32
  %h = zext i8 %high to i32
  %s = shl i32 %h, 8
  %r = or i32 %l, %s
  ret i32 %r
}
