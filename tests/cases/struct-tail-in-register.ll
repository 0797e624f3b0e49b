; The last bytes of a struct travel where a load of the whole word puts them: at the top, on a big-endian MIPS.
; affirm: 1
; run: tails(258, 3, 0, 0, 5) == 5003258

target triple = "mips-linux-gnu"

declare void @record(i16 inreg, i8 inreg, i32, i32, i8 inreg)

define i32 @tails(i16 inreg %a, i8 inreg %b, i32 %c, i32 %d, i8 inreg %on_stack) {
  call void @record(i16 inreg %a, i8 inreg %on_stack, i32 %c, i32 %d, i8 inreg %b)
  %x = zext i16 %a to i32
  %y = sext i8 %b to i32
  %z = zext i8 %on_stack to i32
  %thousands = mul i32 %y, 1000
  %millions = mul i32 %z, 1000000
  %sum = add i32 %x, %thousands
  %r = add i32 %sum, %millions
  ret i32 %r
}
