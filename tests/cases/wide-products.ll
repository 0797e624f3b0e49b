; Sums and differences of wide products, and shifts of pairs by constants, which some machines do in one piece.
; affirm: 1
; run: chain(3, -5, 7) == -17179869148
; run: rotate(81985529216486895) == 8032179943414451550

define i64 @chain(i32 %a, i32 %b, i32 %c) {
  %sa = sext i32 %a to i64
  %sb = sext i32 %b to i64
  %sc = sext i32 %c to i64
  %ua = zext i32 %a to i64
  %ub = zext i32 %b to i64
  %uc = zext i32 %c to i64
  %p0 = mul i64 %sa, %sb
  %p1 = mul i64 %ua, %ub
  %p2 = mul i64 %sb, %sc
  %p3 = mul i64 %ub, %uc
  %p4 = mul i64 %sa, %sc
  %p5 = mul i64 %sb, %sb
  %s1 = add i64 %p0, %p1
  %s2 = sub i64 %s1, %p2
  %s3 = sub i64 %s2, %p3
  %s4 = add i64 %p4, %s3
  %s5 = sub i64 %s4, %p5
  ret i64 %s5
}

define i64 @rotate(i64 %x) {
  %r = call i64 @llvm.fshr.i64(i64 %x, i64 %x, i64 13)
  ret i64 %r
}
