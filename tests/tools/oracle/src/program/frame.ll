@tile = internal addrspace(3) global [4 x [64 x i8]] undef, align 16

define void @program(ptr addrspace(1) %inputs, ptr addrspace(1) %lefts, ptr addrspace(1) %rights, ptr addrspace(1) %outputs, i32 %id, i32 %local) {
b0:
  %first = alloca [8 x i64], align 16
  %second = alloca { [4 x i32], [8 x i16], [32 x i8] }, align 16
  %thread = zext i32 %id to i64
  %input = getelementptr inbounds [64 x i8], ptr addrspace(1) %inputs, i64 %thread
  %left = getelementptr inbounds [64 x i8], ptr addrspace(1) %lefts, i64 %thread
  %right = getelementptr inbounds [64 x i8], ptr addrspace(1) %rights, i64 %thread
  %output = getelementptr inbounds [256 x i8], ptr addrspace(1) %outputs, i64 %thread
  %shared = getelementptr inbounds [64 x i8], ptr addrspace(3) @tile, i32 %local
  call void @llvm.memcpy.p0.p1.i64(ptr align 8 %first, ptr addrspace(1) align 8 %left, i64 64, i1 false)
  call void @llvm.memcpy.p0.p1.i64(ptr align 8 %second, ptr addrspace(1) align 8 %input, i64 64, i1 false)
  call void @llvm.memcpy.p3.p1.i64(ptr addrspace(3) align 8 %shared, ptr addrspace(1) align 8 %right, i64 64, i1 false)
; BODY
}

declare void @llvm.memcpy.p0.p1.i64(ptr, ptr addrspace(1), i64, i1)
declare void @llvm.memcpy.p3.p1.i64(ptr addrspace(3), ptr addrspace(1), i64, i1)
; DECLARATIONS

!air.kernel = !{!0}
!0 = !{ptr @program, !1, !2}
!1 = !{}
!2 = !{!3, !4, !5, !6, !7, !8}
!3 = !{i32 0, !"air.buffer", !"air.location_index", i32 0, i32 1, !"air.read", !"air.arg_type_name", !"ulong"}
!4 = !{i32 1, !"air.buffer", !"air.location_index", i32 1, i32 1, !"air.read_write", !"air.arg_type_name", !"ulong"}
!5 = !{i32 2, !"air.buffer", !"air.location_index", i32 2, i32 1, !"air.read_write", !"air.arg_type_name", !"ulong"}
!6 = !{i32 3, !"air.buffer", !"air.location_index", i32 3, i32 1, !"air.read_write", !"air.arg_type_name", !"ulong"}
!7 = !{i32 4, !"air.thread_position_in_grid", !"air.arg_type_name", !"uint"}
!8 = !{i32 5, !"air.thread_index_in_threadgroup", !"air.arg_type_name", !"uint"}
