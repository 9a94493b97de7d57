//! What the e-graph merges, chooses and leaves in place.

use crate::common::{Kernel, disassemble};
use crate::{map, rules};

fn listing(kernel: &Kernel) -> String {
    disassemble(&kernel.translate().unwrap().words)
}

#[test]
fn the_cheaper_form_is_chosen_unless_simplifying_is_off() {
    let kernel = map("i32", "%y = mul i32 %x, 8", "");
    assert!(!listing(&kernel).contains("OpIMul"));
    assert!(listing(&kernel.options(|options| options.simplify = false)).contains("OpIMul"));
}

#[test]
fn a_dearer_form_is_not_chosen_but_patterns_see_it() {
    let dearer = "simplify dearer: spv.BitwiseXor(x, 5) => glsl.UMax(x ^ 4, x ^ 4) ^ 1;";
    let kernel = map("i32", "%t = xor i32 %x, 5\n%y = add i32 %t, 9", "");
    assert!(!listing(&kernel.clone().rules(rules(dearer))).contains("UMax"));
    // Not an equality, so that the result shows whether it fired.
    let seen =
        format!("{dearer} simplify seen: spv.IAdd(spv.BitwiseXor(glsl.UMax(_, _), 1), 9) => 77;");
    assert_eq!(kernel.rules(rules(&seen)).buffer(0, &[0u32]).run().values::<u32>(0), [77]);
}

#[test]
fn equal_values_are_computed_once() {
    let kernel = map("i32", "%a = mul i32 %x, %i\n%b = mul i32 %i, %x\n%y = add i32 %a, %b", "");
    assert_eq!(listing(&kernel).matches("OpIMul").count(), 1);
}

const TWO_ARMS: &str = "%zero = icmp eq i32 %x, 0
    br i1 %zero, label %join, label %nonzero
nonzero:
    %odd = trunc i32 %x to i1
    br i1 %odd, label %left, label %right
left:
    %l = udiv i32 60, %x
    br label %join
right:
    %q = udiv i32 60, %x
    %r = add i32 %q, 1000
    br label %join
join:
    %y = phi i32 [ 7, %start ], [ %l, %left ], [ %r, %right ]";

#[test]
fn a_division_stays_under_its_branch() {
    let kernel = map("i32", TWO_ARMS, "").buffer(0, &[0u32, 3, 4]).group([3, 1, 1]);
    let text = listing(&kernel);
    assert!(text.find("OpBranchConditional").unwrap() < text.find("OpUDiv").unwrap(), "{text}");
    assert_eq!(kernel.run().values::<u32>(0), [7, 20, 1015]);
}

#[test]
fn a_load_does_not_merge_across_a_store() {
    let body = "%a = add i32 %x, 1
        store i32 %a, ptr addrspace(1) %data
        %b = load i32, ptr addrspace(1) %at
        %y = mul i32 %b, %x";
    assert_eq!(map("i32", body, "").buffer(0, &[6u32]).run().values::<u32>(0), [42]);
}

#[test]
fn a_long_lowering_that_recurs_is_called() {
    let body = "%a = fdiv float 1.0e3, %x
        %b = fdiv float %x, %a
        %c = fdiv float %a, %b
        %d = fdiv float %c, %x
        %y = fdiv float %d, %b";
    let inputs = [3.0f32, -0.7, 1e-3, 11.0];
    let kernel = map("float", body, "").buffer(0, &inputs).group([4, 1, 1]);
    assert_eq!(listing(&kernel).matches("OpFunctionCall").count(), 3);
    let expected = inputs.map(|x| {
        let (a, b) = (1e3 / x, x / (1e3 / x));
        a / b / x / b
    });
    assert_eq!(kernel.run().values::<f32>(0), expected);
}
