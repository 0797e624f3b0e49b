; 2^64 less a fraction that 106 bits cannot hold is within the range of `__fixunstfdi`.
; affirm: 1
; run: f0(0xbc0b00000000000043f0000000000000) == -1

target datalayout = "E-m:e-p:32:32-Fn32-i64:64-n32"
target triple = "powerpc-unknown-linux-gnu"

define dso_local i64 @f0(ppc_fp128 %v0) #0 {
b0:
  %v1 = call i64 @llvm.fptoui.sat.i64.ppcf128(ppc_fp128 %v0)
  ret i64 %v1
}

declare i64 @llvm.fptoui.sat.i64.ppcf128(ppc_fp128)

attributes #0 = { nounwind "target-cpu"="ppc" "target-features"="-altivec" }
