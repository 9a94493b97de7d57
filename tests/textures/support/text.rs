//! Shaders as short text: `p1` and `p2` are pointers, and intrinsics need no declaration.

use std::collections::BTreeSet;
use std::fs;

use m2v::reflection::TextureShape;
use m2v::unstable::run::{Drawn, Scene};
use m2v::{Options, RuleSet, Target, Translator};

use crate::common::{Kernel, device};
use crate::source::expand;

/// The keys of a draw that covers its target, up to those of the fragment function `f`.
pub const COVER: &str = "[[passes.draws]]
    count = 3
    attributes.0 = { buffer = 'f32: -1,-1, 3,-1, -1,3', format = 'float2' }
    vertex = { library = 'vertex.ll', function = 'v' }
    [passes.draws.fragment]
    function = 'f'";

const VERTEX: &str = "vertex @v(<4 x float> %at [[vertex_input location_index 0 1 : float4]])
    -> (<4 x float> [[position : float4]]) {
    return %at
}";

pub fn kernel(text: &str) -> Kernel {
    Kernel::new(&module(text))
}

/// Draws a scene whose `.ll` files are given as short text.
pub fn draw(scene: &str, shaders: &[(&str, &str)], target: &Target, rules: &[RuleSet]) -> Drawn {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in shaders.iter().chain(&[("vertex.ll", VERTEX)]) {
        fs::write(folder.path().join(name), module(text)).unwrap();
    }
    let translator = Translator::new(rules, target.clone()).unwrap();
    let scene = Scene::from_toml(scene).unwrap();
    let drawn = device().draw(&scene, folder.path(), &translator, &Options::default());
    drawn.unwrap_or_else(|error| panic!("{error}"))
}

fn module(text: &str) -> String {
    let declarations: BTreeSet<_> = text.lines().filter_map(declaration).collect();
    let text = String::from_iter(declarations) + text;
    expand(&text.replace("p1", "ptr addrspace(1)").replace("p2", "ptr addrspace(2)"))
}

/// Declares the intrinsic that a line calls.
fn declaration(line: &str) -> Option<String> {
    let (result, rest) = line.split_once("call ")?.1.split_once(" @air.")?;
    let (name, operands) = rest.trim_end().strip_suffix(')')?.split_once('(')?;
    let mut depth = 0;
    let operands = operands.split(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        c == ',' && depth == 0
    });
    let types: Vec<_> = operands.filter_map(|operand| type_of(operand.trim())).collect();
    Some(format!("declare {result} @air.{name}({})\n", types.join(", ")))
}

fn type_of(operand: &str) -> Option<&str> {
    let end = if operand.starts_with('<') { operand.find('>')? + 1 } else { operand.find(' ')? };
    Some(&operand[..end])
}

/// The type with so many lanes.
pub fn vector(lanes: u32, element: &str) -> String {
    if lanes == 1 { element.to_owned() } else { format!("<{lanes} x {element}>") }
}

/// A shape as in `2d_array`.
pub fn shape_name(shape: TextureShape) -> String {
    serde_json::to_value(shape).unwrap().as_str().unwrap().to_owned()
}

/// The parameter `%tSLOT`. `family` is `texture` or `depth`.
pub fn texture_parameter(
    slot: usize,
    family: &str,
    shape: TextureShape,
    element: &str,
    access: &str,
) -> String {
    let name =
        format!("{family}{}<{element}, {access}>", shape_name(shape).replace("buffer", "_buffer"));
    format!("p1 %t{slot} [[texture location_index {slot} 1 {access} : {name}]]")
}
