; Arguments past the registers: pairs aligned, singles back-filled, through a direct and an indirect call.
; affirm: 1
; run: weigh(1, -8, 15.5, -21.5, 29.5, -36, 43, -49.5, 57.5, -63.5, 71.5, -77.5, 85.5, -91.5, 99.5, -106, 113, -120, 127, -133.5) == -347311.5
; run: indirect() == -347311.5

@pointer = global ptr @weigh

define double @weigh(i32 %a0, i64 %a1, float %a2, double %a3, float %a4, i32 %a5, i64 %a6, double %a7, double %a8, double %a9, double %a10, double %a11, double %a12, float %a13, double %a14, i8 signext %a15, i64 %a16, i32 %a17, i64 %a18, float %a19) {
  %d0 = sitofp i32 %a0 to double
  %d1 = sitofp i64 %a1 to double
  %m1 = fmul double %d0, 2.0
  %s1 = fadd double %m1, %d1
  %d2 = fpext float %a2 to double
  %m2 = fmul double %s1, 2.0
  %s2 = fadd double %m2, %d2
  %m3 = fmul double %s2, 2.0
  %s3 = fadd double %m3, %a3
  %d4 = fpext float %a4 to double
  %m4 = fmul double %s3, 2.0
  %s4 = fadd double %m4, %d4
  %d5 = sitofp i32 %a5 to double
  %m5 = fmul double %s4, 2.0
  %s5 = fadd double %m5, %d5
  %d6 = sitofp i64 %a6 to double
  %m6 = fmul double %s5, 2.0
  %s6 = fadd double %m6, %d6
  %m7 = fmul double %s6, 2.0
  %s7 = fadd double %m7, %a7
  %m8 = fmul double %s7, 2.0
  %s8 = fadd double %m8, %a8
  %m9 = fmul double %s8, 2.0
  %s9 = fadd double %m9, %a9
  %m10 = fmul double %s9, 2.0
  %s10 = fadd double %m10, %a10
  %m11 = fmul double %s10, 2.0
  %s11 = fadd double %m11, %a11
  %m12 = fmul double %s11, 2.0
  %s12 = fadd double %m12, %a12
  %d13 = fpext float %a13 to double
  %m13 = fmul double %s12, 2.0
  %s13 = fadd double %m13, %d13
  %m14 = fmul double %s13, 2.0
  %s14 = fadd double %m14, %a14
  %d15 = sitofp i8 %a15 to double
  %m15 = fmul double %s14, 2.0
  %s15 = fadd double %m15, %d15
  %d16 = sitofp i64 %a16 to double
  %m16 = fmul double %s15, 2.0
  %s16 = fadd double %m16, %d16
  %d17 = sitofp i32 %a17 to double
  %m17 = fmul double %s16, 2.0
  %s17 = fadd double %m17, %d17
  %d18 = sitofp i64 %a18 to double
  %m18 = fmul double %s17, 2.0
  %s18 = fadd double %m18, %d18
  %d19 = fpext float %a19 to double
  %m19 = fmul double %s18, 2.0
  %s19 = fadd double %m19, %d19
  ret double %s19
}

define double @indirect() {
  %callee = load ptr, ptr @pointer
  %r = call double %callee(i32 1, i64 -8, float 15.5, double -21.5, float 29.5, i32 -36, i64 43, double -49.5, double 57.5, double -63.5, double 71.5, double -77.5, double 85.5, float -91.5, double 99.5, i8 signext -106, i64 113, i32 -120, i64 127, float -133.5)
  ret double %r
}
