; A little of everything that the reader accepts. A comment may hold { and " and (
source_filename = "sample.c"
target triple = "i686-unknown-linux-gnu"

%struct.node = type { i8, %struct.pair, [3 x i16], %struct.node* }
%struct.pair = type <{ i8, i64 }>
%struct.hidden = type opaque

$shared = comdat any

@list = internal global %struct.node { i8 1, %struct.pair <{ i8 2, i64 -3 }>, [3 x i16] zeroinitializer, ptr @list }
@"odd\22name" = private unnamed_addr constant [4 x i8] c"a\\{\00", section ".text.odd", align 1
@shared = linkonce_odr hidden global <4 x i1> <i1 true, i1 false, i1 true, i1 true>, comdat
@wide = global { i100, x86_fp80, float } { i100 -2, x86_fp80 0xK3FFF8000000000000000, float 0x7FF4000000000000 }
@local = thread_local(initialexec) global i32 7, !dbg !5
@missing = extern_weak global %struct.hidden
@inner = alias i8, getelementptr (i8, ptr @list, i32 1)
@outer = weak alias i8, ptr @inner
@distance = constant i32 sub (i32 ptrtoint (ptr blockaddress(@jump, %far) to i32), i32 ptrtoint (ptr blockaddress(@jump, %near) to i32))
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 300, ptr @start, ptr null }]
@llvm.used = appending global [1 x ptr] [ptr @list], section "llvm.metadata"

define internal void @start() #0 comdat($shared) align 16 {
  %buffer = alloca [16 x i8], align 4
  call void @llvm.lifetime.start.p0(ptr %buffer)
  call void @llvm.memset.p0.i64(ptr align 4 captures(none) %buffer, i8 0, i64 16, i1 false)
    #dbg_declare(ptr %buffer, !5, !DIExpression(DW_OP_deref), !5)
  call void @llvm.dbg.value(metadata i32 0, metadata !5, metadata !DIExpression()), !dbg !5
  %1 = tail call i32 (ptr, ...) @report(ptr noundef nonnull @"odd\22name", double 1.5e+00) nounwind
  unreachable
}

declare !dbg !5 i32 @report(ptr noundef, ...) cold noreturn

define fastcc signext i8 @jump(ptr byval(%struct.node) align 8 %node, i32 range(i32 0, 9) %n, i64) {
entry:
  %slot = getelementptr inbounds nuw %struct.node, ptr %node, i64 %0, i32 2, i32 %n
  switch i32 %n, label %near [ i32 1, label %far
                               i32 -2, label %far ], !prof !4
near:
  %count = phi i32 [ 0, %entry ], [ %next, %near ]
  %next = add nuw nsw i32 %count, xor (i32 ptrtoint (ptr @list to i32), i32 5)
  %space = alloca i16, i32 %next
  indirectbr ptr blockaddress(@jump, %far), [label %near, label %far]
far:
  %own = phi ptr [ @local, %entry ], [ @local, %entry ], [ %space, %near ]
  %old = atomicrmw volatile umax ptr %own, i32 1 syncscope("singlethread") acquire
  %pair = cmpxchg weak ptr %slot, i8 0, i8 1 release acquire, align 1
  fence seq_cst
  store atomic i32 %old, ptr %own unordered, align 4
  %byte = extractvalue { i8, i1 } %pair, 0
  %same = call i8 asm sideeffect "", "=r,0,~{memory}"(i8 %byte)
  ret i8 %same
}

define { i1, [2 x float] } @lanes(<2 x float> %x, ptr %base, <2 x i16> %indices) {
  %sines = call fast <2 x float> @llvm.sin.v2f32(<2 x float> %x)
  %swapped = shufflevector <2 x float> %sines, <2 x float> splat (float -0.0), <2 x i32> <i32 3, i32 poison>
  %sum = call float @llvm.vector.reduce.fadd.v2f32(float 0.0, <2 x float> %swapped)
  %addresses = getelementptr %struct.node, ptr %base, <2 x i16> %indices, i32 3
  %address = extractelement <2 x ptr> %addresses, i64 1
  %word = load volatile i32, ptr %address
  %zeros = call i32 @llvm.ctlz.i32(i32 %word, i1 true)
  %small = icmp samesign ult i32 %zeros, 3
  %odd = call i1 @llvm.is.fpclass.f32(float %sum, i32 519)
  %either = select i1 %small, i1 true, i1 %odd
  %first = insertvalue { i1, [2 x float] } { i1 false, [2 x float] [float 1.0, float undef] }, i1 %either, 0
  %both = insertvalue { i1, [2 x float] } %first, float %sum, 1, 1
  ret { i1, [2 x float] } %both
}

declare <2 x float> @llvm.sin.v2f32(<2 x float>)

attributes #0 = { memory(argmem: read) sspstrong "frame-pointer"="all" "target-features"="+sse2" }

!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"PIC Level", i32 2}
!1 = !{i32 7, !"PIE Level", i32 2}
!4 = !{!"branch_weights", !"expected", i32 1, i32 20, i32 -1}
!5 = distinct !DISubprogram(name: "a)b", flags: DIFlagPrototyped | DIFlagNoReturn)
