; All 14 predicates, one bit each, on every outcome of a comparison.
; affirm: 1
; run: predicates(1.0, 2.0) == 14456
; run: predicates(2.0, 1.0) == 9830
; run: predicates(0.0, -0.0) == 5461
; run: predicates(nan, 1.0) == 16256
; run: predicates(1.0, nan) == 16256
; run: predicates(inf, inf) == 5461

define i32 @predicates(double %a, double %b) {
  %oeq = fcmp oeq double %a, %b
  %bit0 = select i1 %oeq, i32 1, i32 0
  %ogt = fcmp ogt double %a, %b
  %bit1 = select i1 %ogt, i32 2, i32 0
  %sum1 = or i32 %bit0, %bit1
  %oge = fcmp oge double %a, %b
  %bit2 = select i1 %oge, i32 4, i32 0
  %sum2 = or i32 %sum1, %bit2
  %olt = fcmp olt double %a, %b
  %bit3 = select i1 %olt, i32 8, i32 0
  %sum3 = or i32 %sum2, %bit3
  %ole = fcmp ole double %a, %b
  %bit4 = select i1 %ole, i32 16, i32 0
  %sum4 = or i32 %sum3, %bit4
  %one = fcmp one double %a, %b
  %bit5 = select i1 %one, i32 32, i32 0
  %sum5 = or i32 %sum4, %bit5
  %ord = fcmp ord double %a, %b
  %bit6 = select i1 %ord, i32 64, i32 0
  %sum6 = or i32 %sum5, %bit6
  %uno = fcmp uno double %a, %b
  %bit7 = select i1 %uno, i32 128, i32 0
  %sum7 = or i32 %sum6, %bit7
  %ueq = fcmp ueq double %a, %b
  %bit8 = select i1 %ueq, i32 256, i32 0
  %sum8 = or i32 %sum7, %bit8
  %ugt = fcmp ugt double %a, %b
  %bit9 = select i1 %ugt, i32 512, i32 0
  %sum9 = or i32 %sum8, %bit9
  %uge = fcmp uge double %a, %b
  %bit10 = select i1 %uge, i32 1024, i32 0
  %sum10 = or i32 %sum9, %bit10
  %ult = fcmp ult double %a, %b
  %bit11 = select i1 %ult, i32 2048, i32 0
  %sum11 = or i32 %sum10, %bit11
  %ule = fcmp ule double %a, %b
  %bit12 = select i1 %ule, i32 4096, i32 0
  %sum12 = or i32 %sum11, %bit12
  %une = fcmp une double %a, %b
  %bit13 = select i1 %une, i32 8192, i32 0
  %sum13 = or i32 %sum12, %bit13
  ret i32 %sum13
}
