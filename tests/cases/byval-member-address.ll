; The address of a byte within a `byval` parameter is a value of its own, also where the parameter arrives by address.
; run: f(arena+1216) == 12
define i32 @f(ptr byval([16 x i8]) align 4 %copy) {
  %last = getelementptr i8, ptr %copy, i32 15
  %junk = atomicrmw xchg ptr %last, i8 5 acq_rel, align 1
  %five = atomicrmw add ptr %last, i8 7 acq_rel, align 1
  %sum = atomicrmw xchg ptr %last, i8 0 acq_rel, align 1
  %wide = zext i8 %sum to i32
  ret i32 %wide
}
