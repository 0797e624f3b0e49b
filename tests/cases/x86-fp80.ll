; `x86_fp80` keeps 64 bits through arithmetic, phis and conversions, and its operands keep their order.
; affirm: 1
; run: mixed(10.0, 4.0) == 3.0
; run: beyond_double(9007199254740993) == 9007199254740995
; run: unsigned(-1) == -2
; run: halve_while_above(100.0, 1.0) == 0.78125
; run: halve_while_above(100.0, nan) == 50.0
; run: root(6.25) == -2.5
; run: wide(1, 0x100000001) == 0x200000000
; run: wide(1, 0x100000000) == 0
; run: wide(-2, 0x300000000) == 0x400000000
; run: saturated(1e30) == 127
; run: saturated(-3.75) == -3
; run: through_memory(arena, 1.5) == 2.25

target triple = "i686-unknown-linux-gnu"

define x86_fp80 @mixed(x86_fp80 %a, double %b) {
  %c = fpext double %b to x86_fp80
  %difference = fsub x86_fp80 %a, %c
  %square = fmul x86_fp80 %difference, %difference
  %sum = fadd x86_fp80 %difference, %difference
  %r = fdiv x86_fp80 %square, %sum
  ret x86_fp80 %r
}

define i64 @beyond_double(i64 %a) {
  %x = sitofp i64 %a to x86_fp80
  %y = fadd x86_fp80 %x, 0xK40008000000000000000
  %r = fptosi x86_fp80 %y to i64
  ret i64 %r
}

define i64 @unsigned(i64 %a) {
  %x = uitofp i64 %a to x86_fp80
  %y = fsub x86_fp80 %x, 0xK3FFF8000000000000000
  %r = fptoui x86_fp80 %y to i64
  ret i64 %r
}

define float @halve_while_above(x86_fp80 %a, x86_fp80 %limit) {
entry:
  br label %loop
loop:
  %x = phi x86_fp80 [ %a, %entry ], [ %half, %loop ]
  %half = fmul x86_fp80 %x, 0xK3FFE8000000000000000
  %above = fcmp ogt x86_fp80 %half, %limit
  br i1 %above, label %loop, label %exit
exit:
  %r = fptrunc x86_fp80 %half to float
  ret float %r
}

define x86_fp80 @root(x86_fp80 %a) {
  %root = call x86_fp80 @llvm.sqrt.f80(x86_fp80 %a)
  %negative = fneg x86_fp80 %a
  %r = call x86_fp80 @llvm.copysign.f80(x86_fp80 %root, x86_fp80 %negative)
  ret x86_fp80 %r
}

define internal i128 @round_trip(i128 %a) {
  %x = sitofp i128 %a to x86_fp80
  %r = fptosi x86_fp80 %x to i128
  ret i128 %r
}

define i8 @saturated(x86_fp80 %a) {
  %r = call i8 @llvm.fptosi.sat.i8.f80(x86_fp80 %a)
  ret i8 %r
}

define x86_fp80 @through_memory(ptr %p, x86_fp80 %a) {
  store x86_fp80 %a, ptr %p, align 4
  %b = load x86_fp80, ptr %p, align 4
  %r = fmul x86_fp80 %b, %a
  ret x86_fp80 %r
}

; Only the low half of the rounded integer is returned, since no ABI passes an `i128`.
define i64 @wide(i32 %high, i64 %low) {
  %h = sext i32 %high to i128
  %l = zext i64 %low to i128
  %top = shl i128 %h, 96
  %a = or i128 %top, %l
  %b = call i128 @round_trip(i128 %a)
  %r = trunc i128 %b to i64
  ret i64 %r
}

declare x86_fp80 @llvm.sqrt.f80(x86_fp80)
declare x86_fp80 @llvm.copysign.f80(x86_fp80, x86_fp80)
declare i8 @llvm.fptosi.sat.i8.f80(x86_fp80)
