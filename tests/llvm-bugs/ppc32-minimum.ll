; llvm.minimum and llvm.maximum on doubles use the 64-bit instructions ld and std.
; run: f(-1.0) == -1.0

target triple = "powerpc-unknown-linux-gnu"

define double @f(double %x) "target-cpu"="ppc" {
  %least = call double @llvm.minimum.f64(double %x, double 0.0)
  ret double %least
}

declare double @llvm.minimum.f64(double, double)
