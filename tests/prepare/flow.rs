//! Inlining, branch folding, unrolling and dead code.

use m2v::ErrorKind;
use m2v::unstable::ir::Op;

use crate::support::{flatten, try_flatten};

/// A loop over `%i` from 0, whose body may define `%stop` to leave early. It writes its last `%word`.
fn counted(trips: &str, body: &str, mark: &str) -> String {
    format!(
        "define void @main() {{
entry:
  %n = call i32 @get(i32 0)
  %few = and i32 %n, 7
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = and i32 %i, 63
  %word = call i32 @get(i32 %at)
  {body}
  br i1 %stop, label %done, label %latch
latch:
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, {trips}
  br i1 %again, label %loop, label %done{mark}
done:
  call void @put(i32 0, i32 %word)
  ret void
}}"
    )
}

const NEVER_STOP: &str = "call void @put(i32 %at, i32 %word)\n%stop = icmp eq i32 0, 1";
const FULL: &str = ", !llvm.loop !100";

#[test]
fn a_marked_loop_becomes_one_block() {
    let flat = flatten(&counted("40", NEVER_STOP, FULL));
    assert_eq!((flat.function.blocks.len(), flat.count(Op::STORE)), (1, 41));
}

#[test]
fn a_loop_stays_if_it_is_long_forbidden_or_of_unknown_length() {
    for (trips, mark) in [("40", ""), ("2000", FULL), ("2", ", !llvm.loop !102"), ("%few", FULL)] {
        let flat = flatten(&counted(trips, NEVER_STOP, mark));
        assert_eq!((flat.loops(), flat.count(Op::STORE)), (1, 2), "{trips}{mark}");
    }
}

/// Two marked loops of 8 trips around one of `inner` trips.
fn nest(inner: &str) -> String {
    let level = |name: &str, trips: &str, mark: &str, body: &str| {
        format!(
            "define void @{name}(i32 %outer, i32 %few) {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = add i32 %outer, %i
  {body}
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, {trips}
  br i1 %again, label %loop, label %done{mark}
done:
  ret void
}}\n"
        )
    };
    let main = "define void @main() {
  %n = call i32 @get(i32 0)
  %few = and i32 %n, 3
  call void @outside(i32 1, i32 %few)
  ret void
}";
    level("inside", inner, FULL, "call void @put(i32 %sum, i32 %outer)")
        + &level("middle", "8", FULL, "call void @inside(i32 %sum, i32 %few)")
        + &level("outside", "8", FULL, "call void @middle(i32 %sum, i32 %few)")
        + main
}

#[test]
fn a_loop_that_stays_is_not_copied_many_times() {
    assert_eq!(flatten(&nest("%few")).loops(), 3);
    assert_eq!(flatten(&nest("2")).loops(), 0);
}

#[test]
fn a_value_leaves_an_unrolled_loop_from_the_trip_that_broke() {
    let flat = flatten(&counted("8", "%stop = icmp eq i32 %i, %few", FULL));
    assert_eq!(flat.loops(), 0);
}

#[test]
fn a_short_loop_over_a_buffer_is_unrolled() {
    let flat = flatten(
        "define void @main() {
entry:
  br label %loop
loop:
  %p = phi ptr addrspace(1) [ @out, %entry ], [ %next, %loop ]
  store i32 7, ptr addrspace(1) %p
  %next = getelementptr i32, ptr addrspace(1) %p, i32 1
  %end = getelementptr i32, ptr addrspace(1) @out, i32 16
  %again = icmp ne ptr addrspace(1) %next, %end
  br i1 %again, label %loop, label %done
done:
  ret void
}",
    );
    assert_eq!((flat.function.blocks.len(), flat.count(Op::STORE)), (1, 16));
}

#[test]
fn a_counter_and_a_bound_in_private_memory_still_unroll() {
    let flat = flatten(
        "define void @main() {
entry:
  %state = alloca { i32, i32 }
  %array = alloca [20 x i32]
  %bound = getelementptr { i32, i32 }, ptr %state, i32 0, i32 1
  store i32 0, ptr %state
  store i32 20, ptr %bound
  br label %test
test:
  %i = load i32, ptr %state
  %n = load i32, ptr %bound
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %word = call i32 @get(i32 %i)
  %p = getelementptr [20 x i32], ptr %array, i32 0, i32 %i
  store i32 %word, ptr %p
  %next = add i32 %i, 1
  store i32 %next, ptr %state
  br label %test
done:
  call void @llvm.memcpy.p1.p0.i64(ptr addrspace(1) @out, ptr %array, i64 80, i1 false)
  ret void
}",
    );
    assert_eq!((flat.function.blocks.len(), flat.count(Op::ALLOCA)), (1, 0));
}

#[test]
fn a_cycle_of_parameters_that_feeds_nothing_is_removed() {
    let body = "%sum = phi i32 [ 1, %entry ], [ %more, %latch ]\n%more = mul i32 %sum, %sum";
    let text = counted("%few", NEVER_STOP, "").replace("%at = and", &format!("{body}\n%at = and"));
    assert_eq!(flatten(&text).count(Op::PARAM), 1);
}

fn guarded_call(condition: &str, callee: &str) -> String {
    format!(
        "declare void @air.no_such_thing()
define void @again() {{
  call void @again()
  ret void
}}
define void @maybe(i1 %c) {{
  br i1 %c, label %yes, label %no
yes:
  call void @{callee}()
  br label %no
no:
  call void @put(i32 0, i32 1)
  ret void
}}
define void @main() {{
  call void @maybe(i1 {condition})
  ret void
}}"
    )
}

#[test]
fn what_cannot_be_translated_is_refused_only_where_it_can_run() {
    for (callee, code) in [("air.no_such_thing", "no-rule"), ("again", "recursion")] {
        assert_eq!(flatten(&guarded_call("false", callee)).function.blocks.len(), 1);
        let error = try_flatten(&guarded_call("true", callee)).err().unwrap();
        assert_eq!((error.code(), error.message().contains(callee)), (code, true), "{error}");
    }
}

#[test]
fn an_odd_function_calls_itself_once() {
    flatten(
        "define float @odd(float %x) {
  %negative = fcmp olt float %x, 0.0
  br i1 %negative, label %mirror, label %plain
mirror:
  %minus = fneg float %x
  %image = call float @odd(float %minus)
  %result = fneg float %image
  ret float %result
plain:
  %sum = fadd float %x, 3.0
  ret float %sum
}
define void @main() {
  %n = load i32, ptr addrspace(1) @in
  %small = and i32 %n, 3
  %centred = sub i32 %small, 2
  %half = sitofp i32 %centred to half
  %wide = fpext half %half to float
  %x = fneg float %wide
  %y = call float @odd(float %x)
  store float %y, ptr addrspace(1) @out
  ret void
}",
    );
}

#[test]
fn recursion_that_folds_away_is_inlined() {
    flatten(
        "define i32 @factorial(i32 %n) {
  %last = icmp eq i32 %n, 0
  br i1 %last, label %done, label %more
more:
  %less = sub i32 %n, 1
  %rest = call i32 @factorial(i32 %less)
  %product = mul i32 %n, %rest
  ret i32 %product
done:
  ret i32 1
}
define i32 @low(float %x) {
  %mine = fcmp ult float %x, 12.0
  br i1 %mine, label %here, label %there
there:
  %other = call i32 @high(float %x)
  ret i32 %other
here:
  %result = call i32 @factorial(i32 5)
  ret i32 %result
}
define i32 @high(float %x) {
  %negated = fneg float %x
  %theirs = fcmp olt float %negated, 12.0
  br i1 %theirs, label %there, label %here
there:
  %other = call i32 @low(float %negated)
  %more = add i32 %other, 1
  ret i32 %more
here:
  ret i32 2
}
define void @main() {
  %x = load float, ptr addrspace(1) @in
  %result = call i32 @low(float %x)
  call void @put(i32 0, i32 %result)
  ret void
}",
    );
}

/// Every pair of comparisons of the same operands, with the second inside the first.
#[test]
fn a_branch_decides_only_the_comparisons_that_it_implies() {
    let ints = ["eq", "ne", "ult", "uge", "slt", "sle"].map(|order| format!("icmp {order} i32"));
    let floats =
        ["oeq", "une", "olt", "ult", "oge", "ord"].map(|order| format!("fcmp {order} float"));
    let mut decided = 0;
    for (tests, ty) in [(ints, "i32"), (floats, "float")] {
        for (first, second) in tests.iter().flat_map(|a| tests.iter().map(move |b| (a, b))) {
            let flat = flatten(&nested_comparisons(ty, first, second));
            decided += usize::from(flat.count(Op::STORE) < 3);
        }
    }
    // Each test implies itself, and these imply the answer of others: eq 5, ne 1, ult 3, uge 1, slt 3,
    // oeq 5, une 1, olt 5, ult 3, oge 3.
    assert_eq!(decided, 12 + 30);
}

/// Compares each pair of 0, 1 and all ones, which is a NaN and a negative number.
fn nested_comparisons(ty: &str, first: &str, second: &str) -> String {
    format!(
        "@samples = addrspace(2) constant [3 x i32] [i32 0, i32 1065353216, i32 -1]
define void @main() {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %row = udiv i32 %i, 3
  %column = urem i32 %i, 3
  %p = getelementptr i32, ptr addrspace(2) @samples, i32 %row
  %q = getelementptr i32, ptr addrspace(2) @samples, i32 %column
  %a = load {ty}, ptr addrspace(2) %p
  %b = load {ty}, ptr addrspace(2) %q
  %first = {first} %a, %b
  br i1 %first, label %inner, label %latch
inner:
  %second = {second} %a, %b
  br i1 %second, label %yes, label %no
yes:
  call void @put(i32 %i, i32 1)
  br label %latch
no:
  call void @put(i32 %i, i32 2)
  br label %latch
latch:
  call void @put(i32 9, i32 %i)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 9
  br i1 %again, label %loop, label %done, !llvm.loop !102
done:
  ret void
}}"
    )
}

/// `@main` calls `@f0`, and each function calls the next `calls` times.
fn call_chain(depth: usize, calls: usize) -> String {
    let function = |at: usize| {
        let body = format!("  call void @f{}()\n", at + 1).repeat(calls);
        format!("define void @f{at}() {{\n{body}  ret void\n}}\n")
    };
    let chain: String = (0..depth).map(function).collect();
    format!(
        "{chain}define void @f{depth}() {{\n  call void @put(i32 0, i32 9)\n  ret void\n}}
define void @main() {{\n  call void @f0()\n  ret void\n}}"
    )
}

#[test]
fn a_deep_chain_of_calls_needs_no_stack() {
    assert_eq!(try_flatten(&call_chain(3000, 1)).unwrap().output(1), [9]);
}

#[test]
fn exponential_inlining_meets_a_limit() {
    let error = try_flatten(&call_chain(20, 16)).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
}
