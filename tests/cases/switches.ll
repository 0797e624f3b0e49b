; Jump tables, search trees and bit tests, at their ends, in their holes and just outside.
; affirm: 1
; run: dense(-3) == 0
; run: dense(-2) == 1
; run: dense(0) == 3
; run: dense(2) == 0
; run: dense(4) == 6
; run: dense(5) == 0
; run: sparse(-0x80000000) == 1
; run: sparse(-70000) == 2
; run: sparse(4096) == 4
; run: sparse(4097) == 0
; run: sparse(0x7fffffff) == 5
; run: bits(8) == 0
; run: bits(9) == 1
; run: bits(11) == 0
; run: bits(40) == 1
; run: bits(41) == 0
; run: bits(73) == 0

define i32 @dense(i32 %a) {
  switch i32 %a, label %other [
    i32 -2, label %is1
    i32 -1, label %is2
    i32 0, label %is3
    i32 1, label %is4
    i32 3, label %is5
    i32 4, label %is6
  ]
is1:
  ret i32 1
is2:
  ret i32 2
is3:
  ret i32 3
is4:
  ret i32 4
is5:
  ret i32 5
is6:
  ret i32 6
other:
  ret i32 0
}

define i32 @sparse(i32 %a) {
  switch i32 %a, label %other [
    i32 -2147483648, label %is1
    i32 -70000, label %is2
    i32 5, label %is3
    i32 4096, label %is4
    i32 2147483647, label %is5
  ]
is1:
  ret i32 1
is2:
  ret i32 2
is3:
  ret i32 3
is4:
  ret i32 4
is5:
  ret i32 5
other:
  ret i32 0
}

define i32 @bits(i32 %a) {
  switch i32 %a, label %other [
    i32 9, label %is1
    i32 10, label %is1
    i32 13, label %is1
    i32 32, label %is1
    i32 40, label %is1
  ]
is1:
  ret i32 1
other:
  ret i32 0
}
