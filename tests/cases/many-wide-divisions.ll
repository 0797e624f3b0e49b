; Each division is a loop of 128 rounds. Together they run far longer than their few IR instructions, and are no hang.
; run: f(200, 7) == 45942
define i32 @f(i32 %count, i32 %divisor) {
entry:
  %wide_divisor = zext i32 %divisor to i128
  br label %loop
loop:
  %left = phi i32 [ %count, %entry ], [ %fewer, %loop ]
  %sum = phi i128 [ 0, %entry ], [ %more, %loop ]
  %low = zext i32 %left to i128
  %dividend = shl i128 %low, 90
  %quotient = udiv i128 %dividend, %wide_divisor
  %more = add i128 %sum, %quotient
  %fewer = sub i32 %left, 1
  %goes_on = icmp ne i32 %fewer, 0
  br i1 %goes_on, label %loop, label %exit
exit:
  %high = lshr i128 %more, 86
  %result = trunc i128 %high to i32
  ret i32 %result
}
