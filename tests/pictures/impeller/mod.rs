//! Impeller's fragment shaders draw what Flutter's own SPIR-V of the same source draws.

mod cases;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use common::{bytes_of, cached, expand, library, library_path, values_of};
use fastrand::Rng;
use m2v::reflection::Signature;
use m2v::{Library, Options, Target, Translator};
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass};

use crate::{differences, draw, pixels};
use cases::Case;

const LIBRARIES: [&str; 3] = ["impeller", "impeller-blend", "impeller-ssbo"];
const SIDE: usize = 32;

/// A viewport in which an unclipped triangle covers the picture. A clipped one is drawn as two, and
/// one would fetch the samples that the other wrote.
const REACH: usize = 2 * SIDE;

/// A picture with fewer colours counts as blank.
const FEWEST_COLORS: usize = 32;

/// The largest uniform block.
const BUFFER_BYTES: usize = 6208;

const HEADER_WORDS: usize = 5;

const SAMPLER: &str = "filter=linear";

fn flutter_path(function: &str) -> PathBuf {
    cached(&format!("flutter/{function}.spv"))
}

/// Some of Flutter's modules repeat a decoration, which today's validator rejects.
fn flutter_module(function: &str) -> Module {
    let mut module = rspirv::dr::load_bytes(fs::read(flutter_path(function)).unwrap()).unwrap();
    let mut seen = BTreeSet::new();
    module.annotations.retain(|annotation| seen.insert(annotation.assemble()));
    module
}

/// The bytes of a [`Case`]'s text.
fn bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for word in text.split_whitespace() {
        match (word.strip_prefix('@'), word.strip_suffix('u')) {
            (Some(offset), _) => bytes.resize(offset.parse().unwrap(), 0),
            (_, Some(integer)) => bytes.extend(integer.parse::<u32>().unwrap().to_le_bytes()),
            _ => bytes.extend(word.parse::<f32>().unwrap().to_le_bytes()),
        }
    }
    bytes.resize(BUFFER_BYTES, 0);
    bytes
}

/// Random premultiplied colours.
fn texture(seed: u64, side: usize) -> String {
    let mut rng = Rng::with_seed(seed);
    let texel = |_| {
        let alpha = 0.5 + rng.f64() / 2.0;
        [rng.f64() * alpha, rng.f64() * alpha, rng.f64() * alpha, alpha]
    };
    format!(
        "{{ size = [{side}, {side}], values = {:?} }}",
        (0..side * side).flat_map(texel).collect::<Vec<_>>()
    )
}

/// A vertex function that hands attributes on as the varyings of a fragment function, and those
/// attributes. Coordinates reach past the texture on every side.
fn vertex_stage(signature: &Signature) -> (String, String) {
    let mut inputs = "<4 x float> %at [[vertex_input location_index 0 1 : float4]]".to_owned();
    let (mut outputs, mut values) =
        ("<4 x float> [[position : float4]]".to_owned(), "%at".to_owned());
    let mut attributes =
        "attributes.0 = { buffer = 'f32: -1,1, 1,1, -1,-1', format = 'float2' }\n".to_owned();
    for (n, varying) in (1..).zip(signature.inputs.iter().filter(|input| input.key.is_some())) {
        let (name, key) = (&varying.type_name, varying.key.as_ref().unwrap());
        let (lanes, data) = match (name.as_str(), n) {
            ("float2", 1) => (2, "-0.231,-0.173, 2.713,-0.091, -0.119,2.657"),
            ("float2", _) => (2, "1.107,-0.061, 1.213,2.291, -1.319,0.057"),
            _ => (4, "0.1,0.5,0.2,0.6, 0.9,0.1,0.4,1, 0.3,0.7,0.9,1"),
        };
        write!(inputs, ", <{lanes} x float> %in{n} [[vertex_input location_index {n} 1 : {name}]]")
            .unwrap();
        write!(outputs, ", <{lanes} x float> [[vertex_output {key} : {name}]]").unwrap();
        write!(values, "; %in{n}").unwrap();
        writeln!(attributes, "attributes.{n} = {{ buffer = 'f32:{data}', format = '{name}' }}")
            .unwrap();
    }
    (expand(&format!("vertex @v({inputs}) -> ({outputs}) {{\nreturn {values}\n}}")), attributes)
}

fn our_stage(library: &str, function: &str, constants: &[f32]) -> String {
    let constants =
        constants.iter().enumerate().map(|(n, value)| format!("constants.{n} = {value:?}\n"));
    format!(
        "library = {:?}
        function = '{function}'
        buffers = {{ 0 = 'uniforms.bin', 1 = 'stops.bin' }}
        textures = {{ 0 = 'input0', 1 = 'input1' }}
        samplers = {{ 0 = '{SAMPLER}', 1 = '{SAMPLER}' }}
        {}",
        library_path(library),
        String::from_iter(constants),
    )
}

/// Flutter numbers its bindings in the order of the source, as Metal's slots are.
fn flutter_stage(function: &str, constants: &[f32], folder: &Path) -> String {
    let module = flutter_module(function);
    fs::write(folder.join("flutter.spv"), bytes_of(&module.assemble())).unwrap();
    let mut textures = 0..;
    let binding = |(number, variable): (u32, u32)| {
        let resource = match resource_type(&module, variable) {
            (StorageClass::Uniform, _) => "uniform_buffer = 'uniforms.bin'".to_owned(),
            (StorageClass::StorageBuffer, _) => "storage_buffer = 'stops.bin'".to_owned(),
            (_, Op::TypeImage) => "color = 0".to_owned(),
            _ => format!("texture = 'input{}', sampler = '{SAMPLER}'", textures.next().unwrap()),
        };
        format!("{{ binding = {number}, {resource} }},")
    };
    let bindings: String = bindings(&module).into_iter().map(binding).collect();
    let constants = constants
        .iter()
        .enumerate()
        .map(|(n, value)| format!("specialization.{n} = 'f32:{value}'\n"));
    format!("spirv = 'flutter.spv'\nbindings = [{bindings}]\n{}", String::from_iter(constants))
}

/// Each binding number with its variable.
fn bindings(module: &Module) -> BTreeSet<(u32, u32)> {
    let binding = |annotation: &Instruction| match annotation.operands[..] {
        [
            Operand::IdRef(id),
            Operand::Decoration(Decoration::Binding),
            Operand::LiteralBit32(n),
        ] => Some((n, id)),
        _ => None,
    };
    module.annotations.iter().filter_map(binding).collect()
}

fn resource_type(module: &Module, variable: u32) -> (StorageClass, Op) {
    let find = |id| module.types_global_values.iter().find(|it| it.result_id == Some(id)).unwrap();
    let pointer = &find(find(variable).result_type.unwrap()).operands;
    (pointer[0].unwrap_storage_class(), find(pointer[1].unwrap_id_ref()).class.opcode)
}

/// Our picture and Flutter's.
fn both_pictures(case: &Case, folder: &Path) -> [Vec<[u8; 4]>; 2] {
    let function = format!("{}_fragment_main", case.shader);
    let signature = |name| {
        Some((
            name,
            Library::parse(library(name)).unwrap().function(&function)?.signature().unwrap(),
        ))
    };
    let (library, signature) = LIBRARIES.into_iter().find_map(signature).unwrap();
    let (vertex, attributes) = vertex_stage(&signature);
    fs::write(folder.join("vertex.ll"), vertex).unwrap();
    fs::write(folder.join("uniforms.bin"), bytes(&case.uniforms)).unwrap();
    let scene = |attachment: &str, fragment: String| {
        format!(
            "textures.input0 = {}
            textures.input1 = {}
            textures.picture.size = [{SIDE}, {SIDE}]
            textures.samples = {{ size = [{SIDE}, {SIDE}], samples = 4 }}
            [[passes]]
            colors = [{{ {attachment}, clear = [0.4, 0.2, 0.6, 0.8] }}]
            [[passes.draws]]
            count = 3
            viewport = [0, 0, {REACH}, {REACH}]
            {attributes}
            vertex = {{ library = 'vertex.ll', function = 'v' }}
            [passes.draws.fragment]
            {fragment}",
            texture(0, 8),
            texture(1, 8),
        )
    };
    // Flutter's module fetches the framebuffer only from a multisample attachment.
    let fetches = signature.inputs.iter().any(|input| input.kind == "render_target");
    let plain = "texture = 'picture'";
    let flutters = if fetches { "texture = 'samples', resolve = 'picture'" } else { plain };
    let ours = scene(plain, our_stage(library, &function, &case.constants));
    [ours, scene(flutters, flutter_stage(&function, &case.constants, folder))]
        .map(|scene| pixels(&draw(&scene, folder, &[])))
}

#[test]
fn each_fragment_shader_draws_within_one_step_of_flutters() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("stops.bin"), bytes(cases::STOPS)).unwrap();
    let (cases, mut report) = (cases::all(), String::new());
    for case in &cases {
        let [ours, flutters] = both_pictures(case, folder.path());
        let colors = BTreeSet::from_iter(&flutters).len();
        let largest = differences(&ours, &flutters).into_iter().max().unwrap();
        if colors < FEWEST_COLORS || largest > 1 {
            let Case { shader, constants, uniforms } = case;
            writeln!(
                report,
                "{shader} {constants:?} {uniforms}: {colors} colours, off by {largest}"
            )
            .unwrap();
        }
    }
    assert!(report.is_empty(), "{report}");
    let shaders = BTreeSet::from_iter(cases.iter().map(|case| case.shader)).len();
    println!("{shaders} shaders in {} pictures are within 1/255 of Flutter's", cases.len());
}

/// The words of a module, and its instructions from the first function on.
fn sizes(words: &[u32]) -> [usize; 2] {
    let starts =
        iter::successors(Some(HEADER_WORDS), |&at| Some(at + (words.get(at)? >> 16) as usize));
    let opcodes = starts.filter_map(|at| Some(words.get(at)? & 0xffff));
    [words.len(), opcodes.skip_while(|&opcode| opcode != Op::Function as u32).count()]
}

/// A function with constants is left out: Flutter's module holds the code for all of their values.
#[test]
fn our_modules_are_about_as_large_as_flutters() {
    let translator = Translator::new(&[], Target::desktop()).unwrap();
    let mut pairs = Vec::new();
    for name in LIBRARIES {
        for function in Library::parse(library(name)).unwrap().functions() {
            if function.signature().unwrap().function_constants.is_empty() {
                let ours = translator.translate(&function, &Options::default()).unwrap().words;
                let flutters = values_of(&fs::read(flutter_path(function.name())).unwrap());
                pairs.push([sizes(&ours), sizes(&flutters)]);
            }
        }
    }
    // Just above the figures in `docs/textures.md`.
    let limits = [("words", 1.01), ("instructions in functions", 1.0)];
    for (index, (unit, limit)) in limits.into_iter().enumerate() {
        let [ours, flutters] =
            [0, 1].map(|side| pairs.iter().map(|pair| pair[side][index]).sum::<usize>());
        let ratio = ours as f64 / flutters as f64;
        println!("{} modules: {ours} {unit}, {ratio:.2} times Flutter's {flutters}", pairs.len());
        assert!(ratio < limit);
    }
}
