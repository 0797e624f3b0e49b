; A quotient by one may keep a lesser double that the division would lose.
; affirm: 1
; run: f0(0x1, 0xffefffffffffffff)

target datalayout = "E-m:e-p:32:32-Fn32-i64:64-n32"
target triple = "powerpc-unknown-linux-gnu"

@results = global [116 x i8] zeroinitializer, align 8

define void @f0(ppc_fp128 %v0, ppc_fp128 %v1) #0 {
b0:
  %v2 = fsub ppc_fp128 %v1, %v0
  %v3 = fdiv ppc_fp128 %v2, 0xM3FF00000000000000000000000000000
  store ppc_fp128 %v3, ptr getelementptr (i8, ptr @results, i32 32), align 8
  ret void
}

attributes #0 = { nounwind "target-cpu"="ppc" "target-features"="-altivec" }

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
