
%struct.node = type { ptr, i32, i32 }

@words = internal global [512 x i32] zeroinitializer, align 4
@bytes = internal global [512 x i8] zeroinitializer, align 1
@buckets = internal unnamed_addr global [64 x ptr] zeroinitializer, align 4
@nodes = internal global [512 x %struct.node] zeroinitializer, align 4
@left = internal unnamed_addr global [12 x [12 x float]] zeroinitializer, align 4
@right = internal unnamed_addr global [12 x [12 x float]] zeroinitializer, align 4
@.str = private unnamed_addr constant [16 x i8] c"%u %u %u %d %d\0A\00", align 1

define dso_local void @fill(i64 noundef zeroext %0) local_unnamed_addr {
  br label %3

2:                                                ; preds = %3
  ret void

3:                                                ; preds = %1, %3
  %4 = phi i32 [ 0, %1 ], [ %14, %3 ]
  %5 = phi i64 [ %0, %1 ], [ %7, %3 ]
  %6 = mul i64 %5, 6364136223846793005
  %7 = add i64 %6, 1442695040888963407
  %8 = lshr i64 %7, 33
  %9 = trunc nuw nsw i64 %8 to i32
  %10 = getelementptr inbounds [512 x i32], ptr @words, i32 0, i32 %4
  store i32 %9, ptr %10, align 4
  %11 = lshr i64 %7, 58
  %12 = trunc nuw nsw i64 %11 to i8
  %13 = getelementptr inbounds [512 x i8], ptr @bytes, i32 0, i32 %4
  store i8 %12, ptr %13, align 1
  %14 = add nuw nsw i32 %4, 1
  %15 = icmp eq i32 %14, 512
  br i1 %15, label %2, label %3
}

define dso_local i32 @crc(ptr nocapture noundef readonly %0, i32 noundef signext %1) local_unnamed_addr {
  %3 = icmp eq i32 %1, 0
  br i1 %3, label %27, label %7

4:                                                ; preds = %15
  %5 = getelementptr inbounds i8, ptr %10, i32 1
  %6 = icmp eq i32 %11, 0
  br i1 %6, label %25, label %7

7:                                                ; preds = %2, %4
  %8 = phi i32 [ %11, %4 ], [ %1, %2 ]
  %9 = phi i32 [ %22, %4 ], [ -1, %2 ]
  %10 = phi ptr [ %5, %4 ], [ %0, %2 ]
  %11 = add nsw i32 %8, -1
  %12 = load i8, ptr %10, align 1
  %13 = zext i8 %12 to i32
  %14 = xor i32 %9, %13
  br label %15

15:                                               ; preds = %7, %15
  %16 = phi i32 [ 0, %7 ], [ %23, %15 ]
  %17 = phi i32 [ %14, %7 ], [ %22, %15 ]
  %18 = lshr i32 %17, 1
  %19 = and i32 %17, 1
  %20 = icmp eq i32 %19, 0
  %21 = select i1 %20, i32 0, i32 -306674912
  %22 = xor i32 %21, %18
  %23 = add nuw nsw i32 %16, 1
  %24 = icmp eq i32 %23, 8
  br i1 %24, label %4, label %15

25:                                               ; preds = %4
  %26 = xor i32 %22, -1
  br label %27

27:                                               ; preds = %25, %2
  %28 = phi i32 [ 0, %2 ], [ %26, %25 ]
  ret i32 %28
}

define dso_local void @sort(ptr nocapture noundef %0, i32 noundef signext %1) local_unnamed_addr {
  %3 = icmp sgt i32 %1, 1
  br i1 %3, label %4, label %37

4:                                                ; preds = %2, %30
  %5 = phi ptr [ %34, %30 ], [ %0, %2 ]
  %6 = phi i32 [ %35, %30 ], [ %1, %2 ]
  %7 = lshr i32 %6, 1
  %8 = getelementptr inbounds i32, ptr %5, i32 %7
  %9 = load i32, ptr %8, align 4
  %10 = add nsw i32 %6, -1
  br label %11

11:                                               ; preds = %4, %28
  %12 = phi i32 [ %10, %4 ], [ %25, %28 ]
  %13 = phi i32 [ 0, %4 ], [ %19, %28 ]
  br label %14

14:                                               ; preds = %14, %11
  %15 = phi i32 [ %19, %14 ], [ %13, %11 ]
  %16 = getelementptr inbounds i32, ptr %5, i32 %15
  %17 = load i32, ptr %16, align 4
  %18 = icmp ult i32 %17, %9
  %19 = add nsw i32 %15, 1
  br i1 %18, label %14, label %20

20:                                               ; preds = %14, %20
  %21 = phi i32 [ %25, %20 ], [ %12, %14 ]
  %22 = getelementptr inbounds i32, ptr %5, i32 %21
  %23 = load i32, ptr %22, align 4
  %24 = icmp ugt i32 %23, %9
  %25 = add nsw i32 %21, -1
  br i1 %24, label %20, label %26

26:                                               ; preds = %20
  %27 = icmp sgt i32 %15, %21
  br i1 %27, label %30, label %28

28:                                               ; preds = %26
  store i32 %23, ptr %16, align 4
  store i32 %17, ptr %22, align 4
  %29 = icmp slt i32 %19, %21
  br i1 %29, label %11, label %30

30:                                               ; preds = %26, %28
  %31 = phi i32 [ %15, %26 ], [ %19, %28 ]
  %32 = phi i32 [ %21, %26 ], [ %25, %28 ]
  %33 = add nsw i32 %32, 1
  tail call void @sort(ptr noundef nonnull %5, i32 noundef signext %33)
  %34 = getelementptr inbounds i32, ptr %5, i32 %31
  %35 = sub nsw i32 %6, %31
  %36 = icmp sgt i32 %35, 1
  br i1 %36, label %4, label %37

37:                                               ; preds = %30, %2
  ret void
}

define dso_local i32 @tally() local_unnamed_addr {
  br label %2

1:                                                ; preds = %23
  ret i32 %24

2:                                                ; preds = %0, %23
  %3 = phi i32 [ 0, %0 ], [ %24, %23 ]
  %4 = phi i32 [ 0, %0 ], [ %29, %23 ]
  %5 = getelementptr inbounds [512 x i32], ptr @words, i32 0, i32 %4
  %6 = load i32, ptr %5, align 4
  %7 = urem i32 %6, 1000
  %8 = and i32 %7, 63
  %9 = getelementptr inbounds [64 x ptr], ptr @buckets, i32 0, i32 %8
  br label %10

10:                                               ; preds = %14, %2
  %11 = phi ptr [ %9, %2 ], [ %12, %14 ]
  %12 = load ptr, ptr %11, align 4
  %13 = icmp eq ptr %12, null
  br i1 %13, label %18, label %14

14:                                               ; preds = %10
  %15 = getelementptr inbounds i8, ptr %12, i32 4
  %16 = load i32, ptr %15, align 4
  %17 = icmp eq i32 %16, %7
  br i1 %17, label %23, label %10

18:                                               ; preds = %10
  %19 = add i32 %3, 1
  %20 = getelementptr inbounds [512 x %struct.node], ptr @nodes, i32 0, i32 %3
  %21 = load ptr, ptr %9, align 4
  store ptr %21, ptr %20, align 4
  %22 = getelementptr inbounds i8, ptr %20, i32 4
  store i32 %7, ptr %22, align 4
  store ptr %20, ptr %9, align 4
  br label %23

23:                                               ; preds = %14, %18
  %24 = phi i32 [ %19, %18 ], [ %3, %14 ]
  %25 = phi ptr [ %20, %18 ], [ %12, %14 ]
  %26 = getelementptr inbounds i8, ptr %25, i32 8
  %27 = load i32, ptr %26, align 4
  %28 = add i32 %27, 1
  store i32 %28, ptr %26, align 4
  %29 = add nuw nsw i32 %4, 1
  %30 = icmp eq i32 %29, 512
  br i1 %30, label %1, label %2
}

define dso_local i32 @interpret(ptr nocapture noundef readonly %0, i32 noundef signext %1) local_unnamed_addr {
  %3 = icmp sgt i32 %1, 0
  br i1 %3, label %12, label %10

4:                                                ; preds = %49
  %5 = add i32 %52, %51
  %6 = add i32 %5, %50
  %7 = add nsw i32 %6, %53
  %8 = add nsw i32 %7, %54
  %9 = add nsw i32 %8, %55
  br label %10

10:                                               ; preds = %4, %2
  %11 = phi i32 [ 29, %2 ], [ %9, %4 ]
  ret i32 %11

12:                                               ; preds = %2, %49
  %13 = phi i32 [ %57, %49 ], [ 0, %2 ]
  %14 = phi i32 [ %55, %49 ], [ 11, %2 ]
  %15 = phi i32 [ %54, %49 ], [ 7, %2 ]
  %16 = phi i32 [ %53, %49 ], [ 5, %2 ]
  %17 = phi i32 [ %52, %49 ], [ 3, %2 ]
  %18 = phi i32 [ %51, %49 ], [ 2, %2 ]
  %19 = phi i32 [ %50, %49 ], [ 1, %2 ]
  %20 = getelementptr inbounds i8, ptr %0, i32 %13
  %21 = load i8, ptr %20, align 1
  %22 = urem i8 %21, 9
  switch i8 %22, label %46 [
    i8 0, label %23
    i8 1, label %26
    i8 2, label %29
    i8 3, label %32
    i8 4, label %36
    i8 5, label %40
    i8 6, label %43
  ]

23:                                               ; preds = %12
  %24 = and i32 %18, 4095
  %25 = xor i32 %24, %19
  br label %49

26:                                               ; preds = %12
  %27 = add nsw i32 %17, %18
  %28 = and i32 %27, 65535
  br label %49

29:                                               ; preds = %12
  %30 = sub nsw i32 %17, %16
  %31 = tail call i32 @llvm.abs.i32(i32 %30, i1 true)
  br label %49

32:                                               ; preds = %12
  %33 = add nsw i32 %15, %16
  %34 = shl i32 %33, 24
  %35 = ashr exact i32 %34, 24
  br label %49

36:                                               ; preds = %12
  %37 = mul nsw i32 %13, 100
  %38 = add nsw i32 %37, %15
  %39 = sdiv i32 %38, 7
  br label %49

40:                                               ; preds = %12
  %41 = tail call i32 @crc(ptr noundef nonnull %20, i32 noundef signext 1)
  %42 = lshr i32 %41, 20
  br label %49

43:                                               ; preds = %12
  %44 = and i32 %19, 1
  %45 = add nsw i32 %13, %44
  br label %49

46:                                               ; preds = %12
  %47 = add nsw i32 %14, %19
  %48 = and i32 %47, 1048575
  br label %49

49:                                               ; preds = %23, %26, %29, %32, %36, %40, %43, %46
  %50 = phi i32 [ %48, %46 ], [ %19, %43 ], [ %19, %40 ], [ %19, %36 ], [ %19, %32 ], [ %19, %29 ], [ %19, %26 ], [ %25, %23 ]
  %51 = phi i32 [ %18, %46 ], [ %18, %43 ], [ %18, %40 ], [ %18, %36 ], [ %18, %32 ], [ %18, %29 ], [ %28, %26 ], [ %18, %23 ]
  %52 = phi i32 [ %17, %46 ], [ %17, %43 ], [ %17, %40 ], [ %17, %36 ], [ %17, %32 ], [ %31, %29 ], [ %17, %26 ], [ %17, %23 ]
  %53 = phi i32 [ %16, %46 ], [ %16, %43 ], [ %16, %40 ], [ %16, %36 ], [ %35, %32 ], [ %16, %29 ], [ %16, %26 ], [ %16, %23 ]
  %54 = phi i32 [ %15, %46 ], [ %15, %43 ], [ %15, %40 ], [ %39, %36 ], [ %15, %32 ], [ %15, %29 ], [ %15, %26 ], [ %15, %23 ]
  %55 = phi i32 [ %14, %46 ], [ %14, %43 ], [ %42, %40 ], [ %14, %36 ], [ %14, %32 ], [ %14, %29 ], [ %14, %26 ], [ %14, %23 ]
  %56 = phi i32 [ %13, %46 ], [ %45, %43 ], [ %13, %40 ], [ %13, %36 ], [ %13, %32 ], [ %13, %29 ], [ %13, %26 ], [ %13, %23 ]
  %57 = add nsw i32 %56, 1
  %58 = icmp slt i32 %57, %1
  br i1 %58, label %12, label %4
}

define dso_local i32 @multiply() local_unnamed_addr {
  br label %1

1:                                                ; preds = %0, %4
  %2 = phi i32 [ 0, %0 ], [ %5, %4 ]
  %3 = mul nuw nsw i32 %2, 12
  br label %7

4:                                                ; preds = %7
  %5 = add nuw nsw i32 %2, 1
  %6 = icmp eq i32 %5, 12
  br i1 %6, label %20, label %1

7:                                                ; preds = %1, %7
  %8 = phi i32 [ 0, %1 ], [ %18, %7 ]
  %9 = add nuw nsw i32 %8, %3
  %10 = getelementptr inbounds [512 x i8], ptr @bytes, i32 0, i32 %9
  %11 = load i8, ptr %10, align 1
  %12 = and i8 %11, 7
  %13 = uitofp nneg i8 %12 to float
  %14 = getelementptr inbounds [12 x [12 x float]], ptr @left, i32 0, i32 %2, i32 %8
  store float %13, ptr %14, align 4
  %15 = sub nsw i32 %2, %8
  %16 = sitofp i32 %15 to float
  %17 = getelementptr inbounds [12 x [12 x float]], ptr @right, i32 0, i32 %8, i32 %2
  store float %16, ptr %17, align 4
  %18 = add nuw nsw i32 %8, 1
  %19 = icmp eq i32 %18, 12
  br i1 %19, label %4, label %7

20:                                               ; preds = %4, %28
  %21 = phi i32 [ %29, %28 ], [ 0, %4 ]
  %22 = phi float [ %41, %28 ], [ 0.000000e+00, %4 ]
  br label %25

23:                                               ; preds = %28
  %24 = fptosi float %41 to i32
  ret i32 %24

25:                                               ; preds = %20, %31
  %26 = phi i32 [ 0, %20 ], [ %32, %31 ]
  %27 = phi float [ %22, %20 ], [ %41, %31 ]
  br label %34

28:                                               ; preds = %31
  %29 = add nuw nsw i32 %21, 1
  %30 = icmp eq i32 %29, 12
  br i1 %30, label %23, label %20

31:                                               ; preds = %34
  %32 = add nuw nsw i32 %26, 1
  %33 = icmp eq i32 %32, 12
  br i1 %33, label %28, label %25

34:                                               ; preds = %25, %34
  %35 = phi i32 [ 0, %25 ], [ %42, %34 ]
  %36 = phi float [ %27, %25 ], [ %41, %34 ]
  %37 = getelementptr inbounds [12 x [12 x float]], ptr @left, i32 0, i32 %21, i32 %35
  %38 = load float, ptr %37, align 4
  %39 = getelementptr inbounds [12 x [12 x float]], ptr @right, i32 0, i32 %35, i32 %26
  %40 = load float, ptr %39, align 4
  %41 = tail call float @llvm.fmuladd.f32(float %38, float %40, float %36)
  %42 = add nuw nsw i32 %35, 1
  %43 = icmp eq i32 %42, 12
  br i1 %43, label %31, label %34
}

declare float @llvm.fmuladd.f32(float, float, float)

define dso_local noundef i32 @main() local_unnamed_addr {
  tail call void @fill(i64 noundef zeroext 1)
  %1 = tail call i32 @crc(ptr noundef nonnull @bytes, i32 noundef signext 512)
  %2 = tail call i32 @tally()
  tail call void @sort(ptr noundef nonnull @words, i32 noundef signext 512)
  %3 = load i32, ptr getelementptr inbounds (i8, ptr @words, i32 1024), align 4
  %4 = tail call i32 @interpret(ptr noundef nonnull @bytes, i32 noundef signext 512)
  %5 = tail call i32 @multiply()
  %6 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull @.str, i32 noundef signext %1, i32 noundef signext %2, i32 noundef signext %3, i32 noundef signext %4, i32 noundef signext %5)
  ret i32 0
}

declare dso_local i32 @printf(ptr noundef, ...) local_unnamed_addr

declare i32 @llvm.abs.i32(i32, i1 immarg)



