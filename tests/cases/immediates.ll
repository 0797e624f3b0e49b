; Constants just inside and outside each target's immediate fields.
; affirm: 1
; run: chain(0) == 0
; run: chain(0x9e3779b9) == 0xddcc557b

define i32 @chain(i32 %a) {
  %sum0 = add i32 %a, 255
  %flip0 = xor i32 %sum0, 255
  %next0 = mul i32 %flip0, 3
  %sum1 = add i32 %next0, 256
  %flip1 = xor i32 %sum1, 256
  %next1 = mul i32 %flip1, 3
  %sum2 = add i32 %next1, 257
  %flip2 = xor i32 %sum2, 257
  %next2 = mul i32 %flip2, 3
  %sum3 = add i32 %next2, 4095
  %flip3 = xor i32 %sum3, 4095
  %next3 = mul i32 %flip3, 3
  %sum4 = add i32 %next3, 4096
  %flip4 = xor i32 %sum4, 4096
  %next4 = mul i32 %flip4, 3
  %sum5 = add i32 %next4, 32767
  %flip5 = xor i32 %sum5, 32767
  %next5 = mul i32 %flip5, 3
  %sum6 = add i32 %next5, 32768
  %flip6 = xor i32 %sum6, 32768
  %next6 = mul i32 %flip6, 3
  %sum7 = add i32 %next6, -32768
  %flip7 = xor i32 %sum7, -32768
  %next7 = mul i32 %flip7, 3
  %sum8 = add i32 %next7, -32769
  %flip8 = xor i32 %sum8, -32769
  %next8 = mul i32 %flip8, 3
  %sum9 = add i32 %next8, 65535
  %flip9 = xor i32 %sum9, 65535
  %next9 = mul i32 %flip9, 3
  %sum10 = add i32 %next9, 65536
  %flip10 = xor i32 %sum10, 65536
  %next10 = mul i32 %flip10, 3
  %sum11 = add i32 %next10, 305430528
  %flip11 = xor i32 %sum11, 305430528
  %next11 = mul i32 %flip11, 3
  %sum12 = add i32 %next11, -16777216
  %flip12 = xor i32 %sum12, -16777216
  %next12 = mul i32 %flip12, 3
  ret i32 %next12
}
