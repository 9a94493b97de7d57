//! One call of a sampling, gathering or reading intrinsic: its text, and its right result.

use m2v::reflection::{SamplerState, TextureShape};
use m2v::unstable::run::parse_sampler;

use super::model::{Color, Lookup, Model};
use super::probe::Probe;
use super::text::{shape_name, vector};

const CONSTANT_OFFSET: [i32; 3] = [-2, 1, 3];
const CONSTANT_COMPONENT: u32 = 2;

/// The first version of AIR with each signature.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Era {
    Air18,
    /// Adds the declared access.
    Air20,
    /// Adds the minimum level and the residency.
    Air22,
    /// Adds a sampler and an offset to reads.
    Air28,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Texel {
    Depth,
    Float,
    Half,
    Int,
    Uint,
    Short,
    Ushort,
}

impl Texel {
    /// The end of an intrinsic's name, the type of a lane, and the instruction that makes it a float.
    fn spelling(self) -> [&'static str; 3] {
        match self {
            Texel::Depth => ["f32", "float", "bitcast"],
            Texel::Float => ["v4f32", "float", "bitcast"],
            Texel::Half => ["v4f16", "half", "fpext"],
            Texel::Int => ["s.v4i32", "i32", "sitofp"],
            Texel::Uint => ["u.v4i32", "i32", "uitofp"],
            Texel::Short => ["s.v4i16", "i16", "sitofp"],
            Texel::Ushort => ["u.v4i16", "i16", "uitofp"],
        }
    }

    pub fn family(self) -> &'static str {
        if self == Texel::Depth { "depth" } else { "texture" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// No option: a bias of 0.
    Plain,
    Bias,
    Explicit,
    Gradients,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Sample(Level),
    /// With `min_lod_clamp`.
    SampleAbove(Level),
    Gather,
    GatherVaryingComponent,
    Read,
    /// The `.i16` form.
    ReadShort,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Offset {
    Zero,
    /// Given, with the flag that says it does not apply.
    Ignored,
    Constant,
    Varying,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub operation: Operation,
    pub offset: Offset,
    /// As on the command line. The call compares if this has a `compare`.
    pub sampler: String,
    pub constexpr: bool,
}

impl Call {
    pub fn new(operation: Operation, sampler: &str) -> Call {
        Call { operation, offset: Offset::Zero, sampler: sampler.to_owned(), constexpr: false }
    }

    pub fn offset(self, offset: Offset) -> Call {
        Call { offset, ..self }
    }

    pub fn constexpr(self, constexpr: bool) -> Call {
        Call { constexpr, ..self }
    }

    pub fn state(&self) -> SamplerState {
        parse_sampler(&self.sampler).unwrap()
    }

    fn compares(&self) -> bool {
        self.sampler.contains("compare")
    }

    /// Instructions that leave four floats in `%result.NUMBER`.
    pub fn text(&self, number: usize, sampler: &str, of: Subject) -> String {
        use Operation::*;
        let [mut suffix, lane, to_float] = of.texel.spelling();
        let gathers = matches!(self.operation, Gather | GatherVaryingComponent);
        let lanes = if of.texel == Texel::Depth && !gathers { 1 } else { 4 };
        if of.texel == Texel::Depth && gathers && !self.compares() {
            suffix = "v4f32";
        }
        let (verb, variant) = match self.operation {
            Sample(Level::Gradients) | SampleAbove(Level::Gradients) => ("sample", "_grad"),
            Sample(_) | SampleAbove(_) => ("sample", ""),
            Gather | GatherVaryingComponent => ("gather", ""),
            Read => ("read", ""),
            ReadShort => ("read", ".i16"),
        };
        let compare = if self.compares() { "_compare" } else { "" };
        let (family, shape) = (of.texel.family(), shape_name(of.shape));
        let mut operands = if verb == "read" {
            self.read_operands(of)
        } else {
            self.sampling_operands(sampler, of)
        };
        operands.extend((of.era >= Era::Air20).then(|| "i32 0".to_owned()));
        let callee = format!(
            "@air.{verb}{compare}_{family}_{shape}{variant}.{suffix}(p1 %t0, {})",
            operands.join(", ")
        );

        let texel = vector(lanes, lane);
        let called = if of.era >= Era::Air22 {
            format!(
                "%pair.# = call {{ {texel}, i8 }} {callee}
                %texel.# = extractvalue {{ {texel}, i8 }} %pair.#, 0"
            )
        } else {
            format!("%texel.# = call {texel} {callee}")
        };
        let widened = if lanes == 4 {
            format!("%result.# = {to_float} {texel} %texel.# to <4 x float>")
        } else {
            "%first.# = insertelement <4 x float> undef, float %texel.#, i32 0
            %result.# = shufflevector <4 x float> %first.#, <4 x float> undef, <4 x i32> zeroinitializer".to_owned()
        };
        format!("{called}\n{widened}\n").replace('#', &number.to_string())
    }

    fn sampling_operands(&self, sampler: &str, of: Subject) -> Vec<String> {
        let floats = |name| format!("{} %{name}", of.coordinate());
        let mut operands = vec![format!("p2 {sampler}")];
        operands.extend(of.depth_format());
        operands.push(floats(if self.state().pixel_coordinates { "pixel" } else { "at" }));
        operands.extend(of.shape.is_array().then(|| "i32 %layer".to_owned()));
        operands.extend(self.compares().then(|| "float %reference".to_owned()));
        let offset = (!of.shape.is_cube()).then(|| self.offset_operands(of));
        let min = if matches!(self.operation, Operation::SampleAbove(_)) { "%min" } else { "0.0" };
        let min = (of.era >= Era::Air22).then(|| format!("float {min}"));
        let text = |text: &str| Some(text.to_owned());
        let rest = match self.operation {
            Operation::Sample(level) | Operation::SampleAbove(level) => match level {
                Level::Plain => vec![offset, text("i1 false, float 0.0"), min],
                Level::Bias => vec![offset, text("i1 false, float %bias"), min],
                Level::Explicit => vec![offset, text("i1 true, float %lod"), min],
                Level::Gradients => vec![Some(floats("dx")), Some(floats("dy")), min, offset],
            },
            _ if of.texel == Texel::Depth => vec![offset],
            Operation::Gather => vec![offset, Some(format!("i32 {CONSTANT_COMPONENT}"))],
            _ => vec![offset, text("i32 %component")],
        };
        operands.into_iter().chain(rest.into_iter().flatten()).collect()
    }

    fn offset_operands(&self, of: Subject) -> String {
        let ty = of.whole("i32");
        match self.offset {
            Offset::Zero => format!("i1 true, {ty} zeroinitializer"),
            Offset::Ignored => format!("i1 false, {ty} %offset"),
            Offset::Constant => format!("i1 true, {}", of.constant("i32", CONSTANT_OFFSET)),
            Offset::Varying => format!("i1 true, {ty} %offset"),
        }
    }

    fn read_operands(&self, of: Subject) -> Vec<String> {
        let int = if self.operation == Operation::ReadShort { "i16" } else { "i32" };
        let scalar = |name| format!("{int} %{name}.{int}");
        let is_long = of.era >= Era::Air28;
        let has_offset = is_long && of.shape.dimensions() > 1 && !of.shape.is_cube();
        let at = if has_offset { "beyond" } else { "texel" };
        let operands = [
            is_long.then(|| "p2 %reader".to_owned()),
            of.depth_format(),
            Some(format!("{} %{at}.{int}", of.whole(int))),
            of.shape.is_cube().then(|| scalar("face")),
            of.shape.is_array().then(|| scalar("layer")),
            has_offset.then(|| of.constant(int, Subject::BEYOND.map(|x| -x))),
            Some(scalar("level")),
        ];
        operands.into_iter().flatten().collect()
    }

    /// `derivatives` says whether the stage has them.
    pub fn expected(&self, model: &Model, probe: &Probe, derivatives: bool) -> Color {
        let (shape, state) = (model.texture.shape, self.state());
        let slice = if shape.is_cube() { 6 * probe.layer + probe.face } else { probe.layer };
        let offset = match self.offset {
            Offset::Constant if !shape.is_cube() => CONSTANT_OFFSET,
            Offset::Varying if !shape.is_cube() => probe.offset,
            _ => [0; 3],
        };
        let reference = self.compares().then_some(probe.reference);
        let lookup = Lookup { state, at: probe.at, slice, offset, reference };
        let implicit = if derivatives { probe.footprint } else { 0.0 };
        let lod = |level| match level {
            _ if state.pixel_coordinates => 0.0,
            Level::Plain => implicit,
            Level::Bias => implicit + probe.bias,
            Level::Explicit => probe.lod,
            Level::Gradients => probe.footprint,
        };
        match self.operation {
            Operation::Sample(level) => model.sample(&lookup, lod(level)),
            Operation::SampleAbove(level) => model.sample(&lookup, lod(level).max(probe.min)),
            Operation::Gather => model.gather(&lookup, CONSTANT_COMPONENT as usize),
            Operation::GatherVaryingComponent => model.gather(&lookup, probe.component as usize),
            Operation::Read | Operation::ReadShort => {
                model.read(probe.level as usize, slice, probe.texel)
            }
        }
    }
}

/// What all calls of one shader share.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub shape: TextureShape,
    pub texel: Texel,
    pub era: Era,
}

impl Subject {
    /// How far `%beyond` lies from `%texel`.
    pub const BEYOND: [i32; 3] = [1, 2, 3];

    /// The type of a coordinate that samples.
    pub fn coordinate(self) -> String {
        vector(if self.shape.is_cube() { 3 } else { self.shape.dimensions() }, "float")
    }

    /// The type of a texel's coordinate, or of an offset.
    pub fn whole(self, int: &str) -> String {
        vector(self.shape.dimensions(), int)
    }

    /// A constant of that type.
    pub fn constant(self, int: &str, lanes: [i32; 3]) -> String {
        let lanes = lanes.map(|lane| format!("{int} {lane}"));
        match &lanes[..self.shape.dimensions() as usize] {
            [only] => only.clone(),
            lanes => format!("{} <{}>", self.whole(int), lanes.join(", ")),
        }
    }

    fn depth_format(self) -> Option<String> {
        (self.texel == Texel::Depth).then(|| "i32 1".to_owned())
    }
}
