; The first lane of a register is unused, and the second is read.
; affirm: 1
; run: last() == 65537

define internal i32 @pick(<8 x i32> %lanes) noinline #0 {
  %early = extractelement <8 x i32> %lanes, i32 4
  %late = extractelement <8 x i32> %lanes, i32 7
  %r = add i32 %early, %late
  ret i32 %r
}

define i32 @last() #0 {
  %r = call i32 @pick(<8 x i32> <i32 9, i32 8, i32 7, i32 6, i32 0, i32 2, i32 29, i32 65537>)
  ret i32 %r
}

attributes #0 = { "target-features"="+d32,+neon" }
