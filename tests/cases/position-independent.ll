; Each kind of address in the code of a shared library: own and replaceable symbols with far addends, constants in a
; loop and in a phi, a jump table, labels, library calls and tail calls.
; affirm: 1
; run: variables(3) == 44
; run: in_loop(0) == 0.0
; run: in_loop(3) == 0.7000000000000001
; run: through_table(0) == 7
; run: through_table(1) == 9
; run: through_table(3) == 0
; run: through_table(4) == 5
; run: through_table(9) == 1
; run: through_label(0) == 10
; run: through_label(1) == 20
; run: divides(0x300000000, 3) == 0x100000000
; run: jumps_to_own(4) == 5
; run: jumps_to_replaceable(3) == 44
; run: jumps_out(1, 2, 3)

@replaceable = global [20000 x i32] zeroinitializer, align 4
@hidden = hidden global [20000 x i32] zeroinitializer, align 4
@local = internal global [2 x i32] [i32 7, i32 9], align 4
@protected = protected global i32 5, align 4
@imported = external global i32, align 4
@labels = private constant [2 x ptr] [ptr blockaddress(@through_label, %first), ptr blockaddress(@through_label, %second)]

declare void @outside(i32, i32, i32)

define i32 @variables(i32 %n) {
  store i32 30, ptr getelementptr (i32, ptr @replaceable, i32 19999)
  store i32 %n, ptr getelementptr (i32, ptr @hidden, i32 19999)
  %index = add i32 %n, 19996
  %at_a = getelementptr i32, ptr @replaceable, i32 %index
  %at_b = getelementptr i32, ptr @hidden, i32 %index
  %a = load volatile i32, ptr %at_a
  %b = load volatile i32, ptr %at_b
  %c = load i32, ptr getelementptr (i32, ptr @local, i32 1)
  %d = load i32, ptr @protected
  %e = load i32, ptr @imported
  %ab = add i32 %a, %c
  %cd = add i32 %ab, %d
  %de = add i32 %cd, %e
  %same = sub i32 %b, %n
  %sum = add i32 %de, %same
  ret i32 %sum
}

define double @in_loop(i32 %n) {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %x = phi double [ 0.0, %entry ], [ %y, %body ]
  %done = icmp eq i32 %i, %n
  br i1 %done, label %exit, label %body
body:
  %twice = fmul double %x, 2.0
  %y = fadd double %twice, 0x3FB999999999999A
  %next = add i32 %i, 1
  br label %head
exit:
  ret double %x
}

define i32 @through_table(i32 %n) {
entry:
  switch i32 %n, label %other [
    i32 0, label %join
    i32 1, label %is1
    i32 2, label %is2
    i32 3, label %is3
    i32 4, label %is4
  ]
is1:
  br label %join
is2:
  br label %join
is3:
  br label %join
is4:
  br label %join
join:
  %at = phi ptr [ @local, %entry ], [ getelementptr (i32, ptr @local, i32 1), %is1 ], [ @imported, %is2 ], [ getelementptr (i32, ptr @replaceable, i32 9000), %is3 ], [ @protected, %is4 ]
  %value = load i32, ptr %at
  ret i32 %value
other:
  ret i32 1
}

define i32 @through_label(i32 %n) {
  %at = getelementptr ptr, ptr @labels, i32 %n
  %label = load ptr, ptr %at
  indirectbr ptr %label, [label %first, label %second]
first:
  ret i32 10
second:
  ret i32 20
}

define i64 @divides(i64 %a, i64 %b) {
  %quotient = udiv i64 %a, %b
  ret i64 %quotient
}

define internal i32 @own(i32 %n) {
  %at = getelementptr i32, ptr @protected, i32 %n
  %back = getelementptr i32, ptr %at, i32 -4
  %value = load i32, ptr %back
  ret i32 %value
}

define i32 @jumps_to_own(i32 %n) {
  %value = tail call i32 @own(i32 %n)
  ret i32 %value
}

define i32 @jumps_to_replaceable(i32 %n) {
  %value = tail call i32 @variables(i32 %n)
  ret i32 %value
}

define void @jumps_out(i32 %a, i32 %b, i32 %c) {
  tail call void @outside(i32 %c, i32 %b, i32 %a)
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
