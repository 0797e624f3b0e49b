; Appends a module's counts to the profile, as one record in one write, so that processes can share the file.
; The counts are copied first, since other threads may still be running. Words in capitals are filled in.

@__affirm_profile_head = internal constant [HEAD_BYTES x i8] zeroinitializer
@__affirm_profile_counts = internal global [COUNTERS x i64] zeroinitializer
@__affirm_profile_record = internal global [RECORD_BYTES x i8] zeroinitializer
@__affirm_profile_variable = internal constant [15 x i8] c"AFFIRM_PROFILE\00"
@__affirm_profile_usual = internal constant [15 x i8] c"affirm.profile\00"
@__affirm_profile_mode = internal constant [3 x i8] c"ab\00"

define internal void @__affirm_profile_write() {
entry:
  call void @llvm.memcpy.p0.p0.i32(ptr @__affirm_profile_record, ptr @__affirm_profile_head, i32 HEAD_BYTES, i1 false)
  %counts = getelementptr i8, ptr @__affirm_profile_record, i32 HEAD_BYTES
  br label %copy

copy:
  %index = phi i32 [ 0, %entry ], [ %next, %copy ]
  %earlier = phi i64 [ HEAD_HASH, %entry ], [ %hash, %copy ]
  %from = getelementptr i64, ptr @__affirm_profile_counts, i32 %index
  %count = load volatile i64, ptr %from
  %count.swapped = call i64 @llvm.bswap.i64(i64 %count)
  %count.little = select i1 IS_BIG_ENDIAN, i64 %count.swapped, i64 %count
  %to = getelementptr i64, ptr %counts, i32 %index
  store i64 %count.little, ptr %to, align 1
  %mixed = xor i64 %earlier, %count
  %hash = mul i64 %mixed, HASH_FACTOR
  %next = add i32 %index, 1
  %is_last = icmp eq i32 %next, COUNTERS
  br i1 %is_last, label %open, label %copy

open:
  %hash.swapped = call i64 @llvm.bswap.i64(i64 %hash)
  %hash.little = select i1 IS_BIG_ENDIAN, i64 %hash.swapped, i64 %hash
  %end = getelementptr i64, ptr %counts, i32 COUNTERS
  store i64 %hash.little, ptr %end, align 1
  %asked = call ptr @getenv(ptr @__affirm_profile_variable)
  %is_unset = icmp eq ptr %asked, null
  %path = select i1 %is_unset, ptr @__affirm_profile_usual, ptr %asked
  %file = call ptr @fopen(ptr %path, ptr @__affirm_profile_mode)
  %is_closed = icmp eq ptr %file, null
  br i1 %is_closed, label %fail, label %write

write:
  call void @setbuf(ptr %file, ptr null)
  %written = call i32 @fwrite(ptr @__affirm_profile_record, i32 RECORD_BYTES, i32 1, ptr %file)
  %status = call i32 @fclose(ptr %file)
  %is_whole = icmp eq i32 %written, 1
  %is_flushed = icmp eq i32 %status, 0
  %is_saved = and i1 %is_whole, %is_flushed
  br i1 %is_saved, label %done, label %fail

fail:
  call void @perror(ptr %path)
  br label %done

done:
  ret void
}

declare ptr @getenv(ptr)
declare ptr @fopen(ptr, ptr)
declare void @setbuf(ptr, ptr)
declare i32 @fwrite(ptr, i32, i32, ptr)
declare i32 @fclose(ptr)
declare void @perror(ptr)
declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)
declare i64 @llvm.bswap.i64(i64)
