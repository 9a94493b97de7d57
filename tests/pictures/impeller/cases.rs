//! What each Impeller fragment shader is drawn with.

/// A shader's function constants, and its first buffer: floats, `3u` for an integer, and `@48` to
/// go on at a byte offset.
pub struct Case {
    pub shader: &'static str,
    pub constants: Vec<f32>,
    pub uniforms: String,
}

/// The storage buffer of a gradient: each colour, its stop, and one over the step from the last.
pub const STOPS: &str = "1 0 0 1 0 0 @32 0 0.8 0.2 0.6 0.4 2.5 @64 0.2 0.3 1 0.9 1 1.6667 @92 0";

/// The same colours in a uniform buffer, from this offset on.
fn stops_at(offset: u32) -> String {
    format!("@{offset} 1 0 0 1 0 0.8 0.2 0.6 0.2 0.3 1 0.9 @{} 0 0 0.4 2.5 1 1.6667", offset + 4096)
}

pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |shader, constants: &[f32], uniforms: &str| {
        cases.push(Case { shader, constants: constants.to_vec(), uniforms: uniforms.to_owned() });
    };
    let (border, matrix) =
        ("0.1 0.2 0.3 0.4", "0.9 0.2 0.1 0 0.1 0.6 0.3 0.1 -0.2 0.3 0.7 0 0.1 0 0 0.8");

    // Tile modes: 0 clamps, 1 repeats, 2 mirrors and 3 shows the border.
    add(
        "linear_gradient_fill",
        &[],
        &format!("0.1 0.2 0.8 0.7 1 @32 {border} 1 0.9 0.0625 0.0625"),
    );
    add("radial_gradient_fill", &[], &format!("0.4 0.5 0.45 2 {border} -1 0.9 0.0625 0.0625"));
    add(
        "sweep_gradient_fill",
        &[],
        &format!("0.4 0.5 -0.1 1.4 3 @32 {border} 1 0.9 0.0625 0.0625"),
    );
    add(
        "conical_gradient_fill",
        &[],
        &format!("0.4 0.5 0.5 0 {border} 1 0.9 0.0625 0.0625 0.5 0.4 0.1"),
    );
    add(
        "linear_gradient_ssbo_fill",
        &[],
        &format!("0.1 0.2 0.8 0.7 0.9 2 @32 {border} 3u @56 0.7 0.5 1.3514"),
    );
    add("radial_gradient_ssbo_fill", &[], &format!("0.4 0.5 0.6 3 {border} 0.9 3u"));
    add("sweep_gradient_ssbo_fill", &[], &format!("0.4 0.5 -0.1 1.4 0 @32 {border} 0.9 3u"));
    add(
        "linear_gradient_uniform_fill",
        &[],
        &format!("0.1 0.2 0.7 0.5 0.9 3 3 1.3514 {border} {}", stops_at(48)),
    );
    add(
        "radial_gradient_uniform_fill",
        &[],
        &format!("0.4 0.5 0.45 1 0.9 3 @32 {border} {}", stops_at(48)),
    );
    add(
        "sweep_gradient_uniform_fill",
        &[],
        &format!("0.4 0.5 -0.1 1.4 2 0.9 3 @32 {border} {}", stops_at(48)),
    );
    // A focus inside the circle, one outside it, and two circles of one radius.
    for focus in ["0.5 0.4 0.1", "1.1 0.9 0.05", "0.9 0.7 0.5"] {
        add("conical_gradient_ssbo_fill", &[], &format!("0.4 0.5 0.5 1 {border} 0.9 3u {focus}"));
        add(
            "conical_gradient_uniform_fill",
            &[],
            &format!("0.4 0.5 {focus} 0.5 2 0.9 3 @48 {border} {}", stops_at(64)),
        );
    }
    add("fast_gradient", &[], "0.8");

    for mode in 0..15u8 {
        add("advanced_blend", &[mode.into(), (mode % 2).into()], "0.9 0.8 0 @16 0.2 0.4 0.6 0.8 1");
    }
    for mode in [1.0, 5.0, 11.0] {
        add("framebuffer_blend", &[mode, 1.0], "0.9 0.8");
        add("vertices_uber", &[0.0], &format!("0.9 {} 1 2", mode + 14.0));
    }
    add("porter_duff_blend", &[0.0, 1.0, 0.0, 1.0, -1.0, 0.0], "0.9 0.8 3 1");
    add("porter_duff_blend", &[1.0, 0.0, 1.0, 0.0, 0.0, 0.5], "0.9 0.8 0 0");

    for flag in [0.0, 1.0] {
        add("gaussian", &[flag], "3 @16 -0.05 0.02 0.25 0 0 0 0.5 0 0.05 -0.02 0.25 0");
        add("morphology_filter", &[flag], &format!("0.04 0.01 2 {flag} 1"));
        add("glyph_atlas", &[flag], &format!("{flag} 1 @16 0.9 0.5 0.2 0.8"));
        add("tiled_texture_fill", &[flag], "3 1 0.9");
        add("yuv_to_rgb_filter", &[], &format!("{matrix} {flag}"));
    }
    add("border_mask_blur", &[], "0.2 0.7 0.5 0.9 0.1 0.15");
    add("rrect_blur", &[], "0.9 0.5 0.2 1 0.5 0.5 0.2 0.1 0.6 0.2 2.5 6 0.4 0.5");
    add("color_matrix_color_filter", &[], &format!("{matrix} 0.05 0 0.1 0.1 0.9"));
    add("linear_to_srgb_filter", &[], "0.9");
    add("srgb_to_linear_filter", &[], "0.9");
    add("texture_downsample", &[], "1 0.25 0.03 0.05");
    add("texture_downsample_gles", &[], "1 0.25 0.03 0.05");
    add("texture_fill", &[], "0.8");
    add("texture_fill_strict_src", &[], "0.2 0.1 0.8 0.7 0.9");
    add("tiled_texture_fill_external", &[], "2 3 0.9");
    cases
}
