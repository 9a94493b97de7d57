//! Small kernels that several tests use.

/// Adds `step` to each float of buffer 0. Buffer 2 is not used.
pub const ADD: &str = "
kernel @add(ptr addrspace(1) %data [[buffer(0)]], ptr addrspace(2) %step [[buffer(1)]],
            ptr addrspace(1) %spare [[buffer(2)]], i32 %i [[thread_position_in_grid]]) {
    %at = getelementptr float, ptr addrspace(1) %data, i32 %i
    %x = load float, ptr addrspace(1) %at, align 4
    %y = load float, ptr addrspace(2) %step, align 4
    %sum = fadd float %x, %y
    store float %sum, ptr addrspace(1) %at, align 4
    ret void
}";

/// Replaces the first float of buffer 0 by `intrinsic` of it.
pub fn calling(intrinsic: &str) -> String {
    format!(
        "declare float @{intrinsic}(float)
        kernel @apply(ptr addrspace(1) %data [[buffer(0)]]) {{
            %x = load float, ptr addrspace(1) %data, align 4
            %y = call float @{intrinsic}(float %x)
            store float %y, ptr addrspace(1) %data, align 4
            ret void
        }}"
    )
}

/// A module with a kernel for each name. One whose name starts with `bad` calls an unknown intrinsic.
pub fn library(names: &[&str]) -> String {
    let mut text = "declare void @air.unheard_of(i32)\n!0 = !{}\n".to_owned();
    for (number, name) in (1..).zip(names) {
        let call = if name.starts_with("bad") { "call void @air.unheard_of(i32 1)\n" } else { "" };
        text += &format!("define void @\"{name}\"() {{\n{call}ret void\n}}\n");
        text += &format!("!{number} = !{{ptr @\"{name}\", !0, !0}}\n");
    }
    let nodes: Vec<_> = (1..=names.len()).map(|number| format!("!{number}")).collect();
    text + &format!("!air.kernel = !{{{}}}\n", nodes.join(", "))
}
