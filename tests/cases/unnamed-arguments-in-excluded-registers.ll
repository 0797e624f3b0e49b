; More arguments arrive in registers than the function is allowed to use.
; affirm: 1
; options mipsel: --reg-exclude=at,v0,v1,a0,a1,a2,a3,t0,t1,t2,t3,t4,t5,t6,s0,s2,s3,s5,s6,s7,t8,t9,gp,fp,ra
; run: f1()

target datalayout = "e-m:m-p:32:32-i8:8:32-i16:16:32-i64:64-n32-S64"
target triple = "mipsel-unknown-linux-gnu"

define internal double @f0(...) #0 {
b0:
  %v0 = fadd double 0.0, 0.0
  ret double %v0
}

define dso_local void @f1() #0 {
b0:
  ret void
}

attributes #0 = { nounwind "target-cpu"="mips32r2" "target-features"="+fpxx,+mips32r2,+nooddspreg" }
