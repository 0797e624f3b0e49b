; Arguments arrive in excluded registers and go straight into phis: more of them than the allowed registers hold.
; affirm: 1
; options arm: --reg-exclude=s2,s3,s4,s5,s8,s9,s10,s11,s12,s13,s14,s15,s16,s17,s18,s19,s20,s21,s22,s23,s24,s25,s26,s27,s30
; run: rotate(1.0, 2.0, 3.0, 4.0, 5.0, 1) == 9.0
; run: rotate(1.0, 2.0, 3.0, 4.0, 5.0, 2) == 7.0

define double @rotate(float %a, double %b, double %c, float %d, double %e, i32 %n) {
entry:
  br label %loop

loop:
  %left = phi i32 [ %n, %entry ], [ %next, %loop ]
  %old = phi double [ %e, %entry ], [ %twice, %loop ]
  %new = phi double [ %c, %entry ], [ %b, %loop ]
  %first = phi float [ %a, %entry ], [ 0.0, %loop ]
  %second = phi float [ %d, %entry ], [ %first, %loop ]
  %twice = fadd double %new, %new
  %next = add i32 %left, -1
  %again = icmp ne i32 %next, 0
  br i1 %again, label %loop, label %exit

exit:
  %wide = fpext float %second to double
  %sum = fadd double %wide, %old
  ret double %sum
}
