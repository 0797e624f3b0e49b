; More words, singles and doubles live across a call than it preserves.
; affirm: 1
; options: --sched heur
; options arm: --reg-exclude s17,s20,r5
; run: crowded(1000, 0.25, 64.5) == 648.25

declare void @use(i32)

define double @crowded(i32 %a, float %x, double %y) {
  %w0 = add i32 %a, 0
  %f0 = fadd double %y, 0.0
  %w1 = add i32 %a, 1
  %f1 = fadd float %x, 1.0
  %w2 = add i32 %a, 4
  %f2 = fadd double %y, 2.0
  %w3 = add i32 %a, 9
  %f3 = fadd float %x, 3.0
  %w4 = add i32 %a, 16
  %f4 = fadd double %y, 4.0
  %w5 = add i32 %a, 25
  %f5 = fadd float %x, 5.0
  %w6 = add i32 %a, 36
  %f6 = fadd double %y, 6.0
  %w7 = add i32 %a, 49
  %f7 = fadd float %x, 7.0
  %w8 = add i32 %a, 64
  %f8 = fadd double %y, 8.0
  %w9 = add i32 %a, 81
  %f9 = fadd float %x, 9.0
  %w10 = add i32 %a, 100
  %f10 = fadd double %y, 10.0
  %w11 = add i32 %a, 121
  %f11 = fadd float %x, 11.0
  %w12 = add i32 %a, 144
  %f12 = fadd double %y, 12.0
  %w13 = add i32 %a, 169
  %f13 = fadd float %x, 13.0
  %w14 = add i32 %a, 196
  %f14 = fadd double %y, 14.0
  %w15 = add i32 %a, 225
  %f15 = fadd float %x, 15.0
  %w16 = add i32 %a, 256
  %f16 = fadd double %y, 16.0
  %w17 = add i32 %a, 289
  %f17 = fadd float %x, 17.0
  call void @use(i32 %a)
  %ws0 = sub i32 %w0, %a
  %fs0 = fsub double %f0, %y
  %ws1 = sub i32 %w1, %ws0
  %e1 = fpext float %f1 to double
  %fs1 = fsub double %e1, %fs0
  %ws2 = sub i32 %w2, %ws1
  %fs2 = fsub double %f2, %fs1
  %ws3 = sub i32 %w3, %ws2
  %e3 = fpext float %f3 to double
  %fs3 = fsub double %e3, %fs2
  %ws4 = sub i32 %w4, %ws3
  %fs4 = fsub double %f4, %fs3
  %ws5 = sub i32 %w5, %ws4
  %e5 = fpext float %f5 to double
  %fs5 = fsub double %e5, %fs4
  %ws6 = sub i32 %w6, %ws5
  %fs6 = fsub double %f6, %fs5
  %ws7 = sub i32 %w7, %ws6
  %e7 = fpext float %f7 to double
  %fs7 = fsub double %e7, %fs6
  %ws8 = sub i32 %w8, %ws7
  %fs8 = fsub double %f8, %fs7
  %ws9 = sub i32 %w9, %ws8
  %e9 = fpext float %f9 to double
  %fs9 = fsub double %e9, %fs8
  %ws10 = sub i32 %w10, %ws9
  %fs10 = fsub double %f10, %fs9
  %ws11 = sub i32 %w11, %ws10
  %e11 = fpext float %f11 to double
  %fs11 = fsub double %e11, %fs10
  %ws12 = sub i32 %w12, %ws11
  %fs12 = fsub double %f12, %fs11
  %ws13 = sub i32 %w13, %ws12
  %e13 = fpext float %f13 to double
  %fs13 = fsub double %e13, %fs12
  %ws14 = sub i32 %w14, %ws13
  %fs14 = fsub double %f14, %fs13
  %ws15 = sub i32 %w15, %ws14
  %e15 = fpext float %f15 to double
  %fs15 = fsub double %e15, %fs14
  %ws16 = sub i32 %w16, %ws15
  %fs16 = fsub double %f16, %fs15
  %ws17 = sub i32 %w17, %ws16
  %e17 = fpext float %f17 to double
  %fs17 = fsub double %e17, %fs16
  %words = sitofp i32 %ws17 to double
  %r = fadd double %words, %fs17
  ret double %r
}
