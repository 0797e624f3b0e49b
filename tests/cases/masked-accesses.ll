; A lane that is off touches no memory, and a packed access leaves no room for it.
; affirm: 1
; run: load(0) == 9999
; run: load(6) == 9329
; run: expand(10) == 2919
; run: gather(5) == 9294
; run: store(9) == 8005
; run: compress(10) == 86

@digits = constant [4 x i32] [i32 1, i32 2, i32 3, i32 4]

declare <4 x i32> @llvm.masked.load.v4i32.p0(ptr, i32, <4 x i1>, <4 x i32>)
declare <4 x i32> @llvm.masked.expandload.v4i32(ptr, <4 x i1>, <4 x i32>)
declare <4 x i32> @llvm.masked.gather.v4i32.v4p0(<4 x ptr>, i32, <4 x i1>, <4 x i32>)
declare void @llvm.masked.store.v4i32.p0(<4 x i32>, ptr, i32, <4 x i1>)
declare void @llvm.masked.compressstore.v4i32(<4 x i32>, ptr, <4 x i1>)
declare i32 @llvm.vector.reduce.add.v4i32(<4 x i32>)

define internal fastcc <4 x i1> @mask(i32 %bits) {
  %first = insertelement <4 x i32> poison, i32 %bits, i32 0
  %all = shufflevector <4 x i32> %first, <4 x i32> poison, <4 x i32> zeroinitializer
  %own = and <4 x i32> %all, <i32 1, i32 2, i32 4, i32 8>
  %r = icmp ne <4 x i32> %own, zeroinitializer
  ret <4 x i1> %r
}

define internal fastcc i32 @number(<4 x i32> %digits) {
  %scaled = mul <4 x i32> %digits, <i32 1, i32 10, i32 100, i32 1000>
  %r = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %scaled)
  ret i32 %r
}

define i32 @load(i32 %bits) {
  %m = call fastcc <4 x i1> @mask(i32 %bits)
  %v = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr @digits, i32 4, <4 x i1> %m, <4 x i32> splat (i32 9))
  %r = call fastcc i32 @number(<4 x i32> %v)
  ret i32 %r
}

define i32 @expand(i32 %bits) {
  %m = call fastcc <4 x i1> @mask(i32 %bits)
  %v = call <4 x i32> @llvm.masked.expandload.v4i32(ptr @digits, <4 x i1> %m, <4 x i32> splat (i32 9))
  %r = call fastcc i32 @number(<4 x i32> %v)
  ret i32 %r
}

define i32 @gather(i32 %bits) {
  %m = call fastcc <4 x i1> @mask(i32 %bits)
  %p = getelementptr i32, ptr @digits, <4 x i32> <i32 3, i32 100000000, i32 1, i32 -100000000>
  %v = call <4 x i32> @llvm.masked.gather.v4i32.v4p0(<4 x ptr> %p, i32 4, <4 x i1> %m, <4 x i32> splat (i32 9))
  %r = call fastcc i32 @number(<4 x i32> %v)
  ret i32 %r
}

define i32 @store(i32 %bits) {
  %p = alloca <4 x i32>
  store <4 x i32> zeroinitializer, ptr %p
  %m = call fastcc <4 x i1> @mask(i32 %bits)
  call void @llvm.masked.store.v4i32.p0(<4 x i32> <i32 5, i32 6, i32 7, i32 8>, ptr %p, i32 4, <4 x i1> %m)
  %v = load <4 x i32>, ptr %p
  %r = call fastcc i32 @number(<4 x i32> %v)
  ret i32 %r
}

define i32 @compress(i32 %bits) {
  %p = alloca <4 x i32>
  store <4 x i32> zeroinitializer, ptr %p
  %m = call fastcc <4 x i1> @mask(i32 %bits)
  call void @llvm.masked.compressstore.v4i32(<4 x i32> <i32 5, i32 6, i32 7, i32 8>, ptr %p, <4 x i1> %m)
  %v = load <4 x i32>, ptr %p
  %r = call fastcc i32 @number(<4 x i32> %v)
  ret i32 %r
}
