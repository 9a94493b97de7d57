//! `m2v draw` on modules that glslang compiled, so that a fault here is the runner's own.

use crate::sandbox::Sandbox;

/// A triangle that covers the picture, at the depth of its push constant.
const COVER: &str = "layout(push_constant) uniform P { float z; };
    void main() {
        gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, z, 1);
    }";

/// Passes a position and a colour on.
const PLACE: &str = "layout(location = 0) in vec2 at; layout(location = 1) in vec4 tint;
    layout(location = 0) flat out vec4 color;
    void main() { gl_Position = vec4(at + vec2(gl_InstanceIndex, 0), 0, 1); color = tint; }";

fn sandbox(fragments: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let tinted = "layout(location = 0) flat in vec4 color; void main() { result = color; }";
    let solid = "layout(binding = 0) uniform U { vec4 color; }; void main() { result = color; }";
    let shared = [
        ("cover.vert", COVER),
        ("place.vert", PLACE),
        ("tinted.frag", tinted),
        ("solid.frag", solid),
    ];
    for (name, text) in shared.iter().chain(fragments) {
        let output =
            if name.ends_with("frag") { "layout(location = 0) out vec4 result;" } else { "" };
        sandbox.write(name, format!("#version 450\n{output}{text}"));
        sandbox.tool("glslang", &["-V", name, "-o", &format!("{}.spv", &name[..name.len() - 5])]);
    }
    sandbox
}

/// A draw that covers the picture with one colour at one depth.
fn solid(color: &str, depth: f32, state: &str) -> String {
    format!(
        r#"[[passes.draws]]
        count = 3
        vertex = {{ spirv = "cover.spv", push_constants = "f32:{depth}" }}
        fragment = {{ spirv = "solid.spv", bindings = [{{ binding = 0, uniform_buffer = "f32:{color}" }}] }}
        {state}
        "#
    )
}

#[test]
fn indices_instances_and_attributes_with_y_up() {
    let sandbox = sandbox(&[]);
    sandbox.write(
        "scene.toml",
        r#"textures.out = { size = [2, 2] }
        [[passes]]
        colors = [{ texture = "out", clear = [0, 0, 1, 1] }]
        [[passes.draws]]
        primitive = "triangle_strip"
        indices = "u16: 9, 0, 1, 2, 3"
        first = 1
        count = 4
        base_vertex = 1
        instances = 2
        cull = "back"
        attributes.0 = { buffer = "f32: 7,7, -1,0, -1,1, 0,0, 0,1", format = "float2" }
        attributes.1 = { buffer = "u8: 255,0,0,255, 0,255,0,255", format = "uchar4_normalized", per_instance = true }
        vertex.spirv = "place.spv"
        fragment.spirv = "tinted.spv""#,
    );
    sandbox.ok("draw scene.toml -o out.png --save out=out.raw");
    let expected =
        [[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 255, 255], [0, 0, 255, 255]].concat();
    assert_eq!(sandbox.read("out.raw"), expected);
    let mut png =
        png::Decoder::new(std::io::Cursor::new(sandbox.read("out.png"))).read_info().unwrap();
    let mut pixels = [0; 16];
    png.next_frame(&mut pixels).unwrap();
    assert_eq!(pixels[..], expected);
}

#[test]
fn depth_stencil_and_blending() {
    let sandbox = sandbox(&[]);
    let add = r#"blend = [{ source = "source_alpha", destination = "one" }]"#;
    let scene = [
        r#"textures.out = { size = [2, 1], format = "rgba32float" }
        textures.z = { size = [2, 1], format = "depth32float_stencil8" }
        [[passes]]
        colors = [{ texture = "out", clear = 0 }]
        depth = { texture = "z", clear = 1, clear_stencil = 1 }
        "#
        .to_owned(),
        solid(
            "1,0,0,1",
            0.5,
            "depth.compare = 'less'\nscissor = [0,0,1,1]\nstencil = { reference = 7, pass = 'replace' }",
        ),
        solid("0,1,0,1", 0.75, "depth.compare = 'less'"),
        solid(
            "0,0,1,0.5",
            0.0,
            &format!("{add}\nstencil = {{ reference = 7, compare = 'equal' }}"),
        ),
    ];
    sandbox.write("scene.toml", scene.concat());
    sandbox.ok("draw scene.toml -o out --save z=z --save z.stencil=stencil");
    assert_eq!(sandbox.values::<f32>("out"), [1.0, 0.0, 0.5, 1.25, 0.0, 1.0, 0.0, 1.0]);
    assert_eq!(sandbox.values::<f32>("z"), [0.5, 0.75]);
    assert_eq!(sandbox.read("stencil"), [7, 1]);
}

#[test]
fn a_later_pass_compares_with_a_depth_attachment() {
    let compare = "layout(binding = 0) uniform sampler2DShadow map;
        void main() { result = vec4(texture(map, vec3(0.5, 0.5, gl_FragCoord.x / 2))); }";
    let sandbox = sandbox(&[("compare.frag", compare)]);
    sandbox.write(
        "scene.toml",
        r#"textures.out = { size = [2, 1], format = "r8unorm" }
        textures.map = { size = [4, 4], format = "depth16unorm" }
        [[passes]]
        depth = { texture = "map", clear = 1 }
        draws = [{ count = 3, depth = {}, vertex = { spirv = "cover.spv", push_constants = "f32:0.5" } }]
        [[passes]]
        colors = [{ texture = "out" }]
        [[passes.draws]]
        count = 3
        vertex = { spirv = "cover.spv", push_constants = "f32:0" }
        fragment.spirv = "compare.spv"
        fragment.bindings = [{ binding = 0, texture = "map", sampler = "compare=less" }]"#,
    );
    sandbox.ok("draw scene.toml -o out");
    assert_eq!(sandbox.read("out"), [255, 0]);
}

#[test]
fn multisampling_resolves_and_framebuffer_fetch_sees_earlier_draws() {
    let masked = "void main() { result = vec4(1); gl_SampleMask[0] = 1; }";
    let fetch = "layout(input_attachment_index = 0, binding = 0) uniform subpassInput before;
        void main() { result = 3 * subpassLoad(before); }";
    let sandbox = sandbox(&[("masked.frag", masked), ("fetch.frag", fetch)]);
    let cover = r#"count = 3, vertex = { spirv = "cover.spv", push_constants = "f32:0" }"#;
    let fetch = r#"fragment = { spirv = "fetch.spv", bindings = [{ binding = 0, color = 0 }] }"#;
    let scene = format!(
        r#"textures.many = {{ size = [1, 1], format = "r16float", samples = 4 }}
        textures.out = {{ size = [1, 1], format = "r16float" }}
        [[passes]]
        colors = [{{ texture = "many", clear = 0, resolve = "out" }}]
        draws = [{{ {cover}, fragment.spirv = "masked.spv" }}]
        [[passes]]
        colors = [{{ texture = "out" }}]
        draws = [{{ {cover}, {fetch} }}, {{ {cover}, {fetch} }}]"#
    );
    sandbox.write("scene.toml", scene).ok("draw scene.toml -o out");
    assert_eq!(sandbox.values::<half::f16>("out"), [half::f16::from_f32(0.25 * 9.0)]);
}

#[test]
fn a_wrong_scene_says_what_is_wrong_and_writes_nothing() {
    let sandbox = sandbox(&[]);
    let pass = "textures.out = { size = [2, 2] }\n[[passes]]\ncolors = [{ texture = 'out' }]\n";
    let draw = |state| format!("{pass}{}", solid("1,1,1,1", 0.0, state));
    let cases = [
        (format!("version = 2\n{pass}"), "not version 2"),
        (draw("culling = 'back'"), "unknown field `culling`"),
        (pass.replace("'out'", "'other'"), "no texture `other`"),
        (
            pass.replace("colors = [{ texture = 'out' }]", "depth.texture = 'out'"),
            "no depth attachment",
        ),
        (pass.replace("[2, 2]", "[2, 0]"), "cannot be empty"),
        (pass.replace("[2, 2]", "[4000000000, 2]"), "lacks"),
        (pass.replace("[2, 2]", "[2, 2], values = [1, 1, 1, 1]"), "16 bytes, not 4"),
        (pass.replace("'out' }", "'out', level = 3 }"), "levels 3..4"),
        (draw("indices = 'u16:0,1'"), "past its indices"),
        (draw("attributes.0 = { buffer = 'f32:1,2', format = 'float2' }"), "reads 24 bytes"),
        (draw("").replace("solid.spv", "scene.toml"), "scene.toml"),
    ];
    for (scene, why) in cases {
        sandbox.write("scene.toml", scene).fails("draw scene.toml -o out.png", 1, why);
    }
    assert!(!sandbox.path("out.png").exists());
}
