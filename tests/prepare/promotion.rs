//! What is left in private memory.

use m2v::unstable::ir::Op;

use crate::support::{Flat, flatten, try_flatten};

/// Flattens a body that has the input words `%x` and `%y`, and writes its `%result`.
fn body(text: &str) -> Flat {
    flatten(&program(text))
}

fn program(body: &str) -> String {
    format!(
        "define void @increment(ptr %p) {{
  %old = load i32, ptr %p
  %new = add i32 %old, 1
  store i32 %new, ptr %p
  ret void
}}
define void @main() {{
  %x = call i32 @get(i32 0)
  %y = call i32 @get(i32 1)
  {body}
  call void @put(i32 0, i32 %result)
  ret void
}}"
    )
}

#[test]
fn pointers_kept_in_structs_lead_to_their_objects() {
    let flat = body(
        "%number = alloca i32
  %inner = alloca { i32, ptr, ptr addrspace(1) }
  %copy = alloca { i32, ptr, ptr addrspace(1) }
  %outer = alloca ptr
  store i32 %x, ptr %number
  %a = insertvalue { i32, ptr, ptr addrspace(1) } zeroinitializer, ptr %number, 1
  %b = insertvalue { i32, ptr, ptr addrspace(1) } %a, ptr addrspace(1) @in, 2
  store { i32, ptr, ptr addrspace(1) } %b, ptr %inner
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %inner, i64 24, i1 false)
  store ptr %copy, ptr %outer
  %found = load ptr, ptr %outer
  %fields = load { i32, ptr, ptr addrspace(1) }, ptr %found
  %private = extractvalue { i32, ptr, ptr addrspace(1) } %fields, 1
  %device = extractvalue { i32, ptr, ptr addrspace(1) } %fields, 2
  call void @increment(ptr %private)
  %first = load i32, ptr %number
  %second = load i32, ptr addrspace(1) %device
  %result = add i32 %first, %second",
    );
    assert_eq!([Op::ALLOCA, Op::PTRTOINT, Op::INTTOPTR].map(|op| flat.count(op)), [0; 3]);
}

#[test]
fn a_pointer_copied_as_an_integer_keeps_its_root() {
    let flat = body(
        "%from = alloca ptr addrspace(1)
  %to = alloca ptr addrspace(1)
  store ptr addrspace(1) @in, ptr %from
  %bits = load i64, ptr %from
  store i64 %bits, ptr %to
  %p = load ptr addrspace(1), ptr %to
  %result = load i32, ptr addrspace(1) %p",
    );
    assert_eq!([Op::ALLOCA, Op::PTRTOINT, Op::INTTOPTR].map(|op| flat.count(op)), [0; 3]);
}

#[test]
fn the_address_of_a_lane_can_be_passed_to_a_call() {
    for index in ["2", "%any"] {
        let flat = body(&format!(
            "%v = alloca <4 x i32>
  %any = and i32 %y, 3
  store <4 x i32> <i32 1, i32 20, i32 300, i32 4000>, ptr %v
  %lane = getelementptr <4 x i32>, ptr %v, i32 0, i32 {index}
  call void @increment(ptr %lane)
  %whole = load <4 x i32>, ptr %v
  %result = extractelement <4 x i32> %whole, i32 %any"
        ));
        assert_eq!(flat.count(Op::ALLOCA), 0);
    }
}

/// Indexes field 2 of a struct at run time as `ty`, and uses the fields around it.
fn indexed_struct(ty: &str, mask: u32) -> Flat {
    let object = "{ ptr addrspace(1), [3 x i64], [16 x i32], [4 x i32], i16 }";
    body(&format!(
        "%s = alloca {object}
  call void @llvm.memset.p0.i64(ptr %s, i8 3, i64 120, i1 false)
  store ptr addrspace(1) @in, ptr %s
  %array = getelementptr {object}, ptr %s, i32 0, i32 2
  %i = and i32 %y, {mask}
  %past = add i32 %i, 4
  %p = getelementptr {ty}, ptr %array, i32 %past
  store {ty} 77, ptr %p
  %next = getelementptr {object}, ptr %s, i32 0, i32 3
  %a = load i32, ptr %next
  %device = load ptr addrspace(1), ptr %s
  %b = load i32, ptr addrspace(1) %device
  %result = add i32 %a, %b"
    ))
}

#[test]
fn only_the_arrays_that_an_index_can_reach_stay_in_memory() {
    assert_eq!(indexed_struct("i32", 15).private_bytes(), [80]);
}

#[test]
fn an_index_can_leave_its_array_in_an_object_without_pointers() {
    let flat = body(
        "%s = alloca { [2 x i32], [4 x i16] }
  call void @llvm.memset.p0.i64(ptr %s, i8 0, i64 16, i1 false)
  %low = and i32 %y, 1
  %i = add i32 %low, 2
  %p = getelementptr i32, ptr %s, i32 %i
  store i32 %x, ptr %p
  %field = getelementptr i8, ptr %s, i32 8
  %both = load <2 x i32>, ptr %field
  %a = extractelement <2 x i32> %both, i32 0
  %b = extractelement <2 x i32> %both, i32 1
  %result = sub i32 %a, %b",
    );
    assert_eq!(flat.count(Op::ALLOCA), 0);
}

#[test]
fn a_byte_pointer_can_reach_the_whole_object() {
    assert_eq!(indexed_struct("i8", 63).private_bytes(), [120]);
}

#[test]
fn a_small_array_of_pointers_becomes_selects() {
    let flat = body(
        "%table = alloca [12 x ptr addrspace(1)]
  call void @llvm.memset.p0.i64(ptr %table, i8 0, i64 96, i1 false)
  %last = getelementptr [12 x ptr addrspace(1)], ptr %table, i32 0, i32 1
  store ptr addrspace(1) @in, ptr %table
  store ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @in, i32 5), ptr %last
  %i = and i32 %x, 1
  %slot = getelementptr [12 x ptr addrspace(1)], ptr %table, i32 0, i32 %i
  %p = load ptr addrspace(1), ptr %slot
  %result = load i32, ptr addrspace(1) %p",
    );
    assert_eq!(flat.count(Op::ALLOCA), 0);
}

/// Twice calls a function that fills an array, runs `middle`, stores to it and reads it at run time.
fn tables(stored: &str, middle: &str) -> Flat {
    let text = program(
        "%a = call i32 @look_up(i32 %x, i32 %y)
  %b = call i32 @look_up(i32 %y, i32 %x)
  %result = add i32 %a, %b",
    );
    flatten(&format!(
        "{text}
define i32 @look_up(i32 %x, i32 %y) {{
  %table = alloca [16 x i32]
  %i = and i32 %x, 15
  %p = getelementptr [16 x i32], ptr %table, i32 0, i32 %i
  call void @llvm.memset.p0.i64(ptr %table, i8 1, i64 64, i1 false)
  {middle}
  store <4 x i32> <i32 5, i32 6, i32 7, i32 8>, ptr %table
  %rest = getelementptr i32, ptr %table, i32 9
  store i32 {stored}, ptr %rest
  %word = load i32, ptr %p
  ret i32 %word
}}"
    ))
}

#[test]
fn an_array_of_constants_becomes_one_shared_table() {
    let flat = tables("3", "");
    let shared = flat.module.globals.iter().filter(|global| global.constant).count();
    assert_eq!((flat.count(Op::ALLOCA), flat.count(Op::STORE), shared), (0, 1, 1));
}

#[test]
fn an_array_that_varies_or_is_read_half_filled_is_no_table() {
    assert_eq!(tables("%y", "").private_bytes(), [64, 64]);
    let early = "%early = load i32, ptr %p
call void @put(i32 1, i32 %early)";
    assert_eq!(tables("3", early).private_bytes(), [64, 64]);
}

#[test]
fn objects_that_one_pointer_may_lead_to_stay() {
    let flat = body(
        "%a = alloca i32
  %b = alloca i32
  store i32 10, ptr %a
  store i32 20, ptr %b
  %c = icmp ult i32 %x, %y
  %p = select i1 %c, ptr %a, ptr %b
  call void @increment(ptr %p)
  %result = load i32, ptr %a",
    );
    assert_eq!(flat.private_bytes(), [4, 4]);
}

#[test]
fn an_alloca_needs_a_count_that_folds() {
    let text = |count: &str| {
        program(&format!(
            "%count = add i32 {count}, 1
  %array = alloca i32, i32 %count
  %i = and i32 %y, 31
  %p = getelementptr i32, ptr %array, i32 %i
  store i32 %x, ptr %p
  %result = load i32, ptr %p"
        ))
    };
    assert_eq!(flatten(&text("31")).private_bytes(), [128]);
    assert_eq!(try_flatten(&text("%x")).err().unwrap().code(), "dynamic-alloca");
}
