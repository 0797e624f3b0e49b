; A right shift that is compared with zero becomes a mask, whose result can be negative.
; run: f(-11) == 0

target triple = "powerpc-unknown-linux-gnu"

define i32 @f(i32 %word) "target-cpu"="ppc" "target-features"="-crbits" {
  %high = lshr i32 %word, 22
  %is_zero = icmp sle i32 %high, 0
  br i1 %is_zero, label %zero, label %other

zero:
  ret i32 1

other:
  ret i32 0
}
