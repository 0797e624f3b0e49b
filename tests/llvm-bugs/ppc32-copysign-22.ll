; The sign that `llvm.copysign` gives a `ppc_fp128` is lost in a conversion to an integer.
; run: f(1) == -1

target triple = "powerpc-unknown-linux-gnu"

define i32 @f(i32 %word) "target-cpu"="ppc" {
  %half = trunc i32 %word to i16
  %number = uitofp i16 %half to ppc_fp128
  %negated = call ppc_fp128 @llvm.copysign.ppcf128(ppc_fp128 %number, ppc_fp128 0xMC0140000000000000000000000000000)
  %whole = fptosi ppc_fp128 %negated to i16
  %result = sext i16 %whole to i32
  ret i32 %result
}
