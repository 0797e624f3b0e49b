; The three models of thread-local variables, named as LLVM 16 does and as LLVM 14 did, in a library whose functions
; have canaries.
; affirm: 1
; run: each_model(10) == 16
; run: by_name(0) == 4
; run: by_name(1) == 2

@general = thread_local global [2 x i32] [i32 1, i32 4], align 4
@initial = thread_local(initialexec) global i32 2, align 4
@local = internal thread_local(localexec) global i32 3, align 4
@dynamic = internal thread_local(localdynamic) global [20000 x i32] zeroinitializer, align 4
@alias = thread_local(initialexec) alias i32, ptr @initial
@alias_of_alias = thread_local alias i32, ptr @alias

declare ptr @llvm.threadlocal.address.p0(ptr)

define i32 @each_model(i32 %n) sspreq {
  %dynamic = call ptr @llvm.threadlocal.address.p0(ptr @dynamic)
  %last = getelementptr i32, ptr %dynamic, i32 19999
  store volatile i32 %n, ptr %last
  %general = call ptr @llvm.threadlocal.address.p0(ptr @general)
  %initial = call ptr @llvm.threadlocal.address.p0(ptr @initial)
  %local = call ptr @llvm.threadlocal.address.p0(ptr @local)
  %a = load i32, ptr %general
  %b = load i32, ptr %initial
  %c = load i32, ptr %local
  %d = load volatile i32, ptr %last
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  store i32 %sum, ptr %general
  ret i32 %sum
}

define i32 @by_name(i32 %n) sspstrong {
entry:
  %copy = alloca [2 x i32], align 4
  %is_zero = icmp eq i32 %n, 0
  br i1 %is_zero, label %join, label %other
other:
  br label %join
join:
  %at = phi ptr [ getelementptr (i32, ptr @general, i32 1), %entry ], [ @alias_of_alias, %other ]
  %value = load i32, ptr %at
  %element = getelementptr i32, ptr %copy, i32 %n
  store volatile i32 %value, ptr %element
  %back = load volatile i32, ptr %element
  ret i32 %back
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"PIC Level", i32 2}
