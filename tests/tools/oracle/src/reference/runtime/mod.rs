//! AIR's intrinsics, written from their definitions in plain Rust on `f64` and `i128`.
//!
//! An intrinsic is a function that gives one lane of the result. Where Metal allows an error, it
//! states the bound, and the run's [`Noise`] decides which way the result is moved.

mod access;
mod float;
mod integer;
mod matrix;
mod simd;

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Discard;
use super::memory::{Memory, SIMD_WIDTH};
use super::thread::Group;
use crate::scalar::Scalar;

/// The widest vector that an intrinsic may give.
pub const MOST_LANES: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub scalar: Scalar,
    pub lanes: usize,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub result: Shape,
    /// Each parameter, and the word at which its lanes start.
    pub params: Vec<(Shape, usize)>,
}

impl Signature {
    pub fn new(result: Shape, params: Vec<Shape>) -> Signature {
        let mut next = 0;
        let place = |shape: Shape| {
            next += shape.lanes;
            (shape, next - shape.lanes)
        };
        Signature { result, params: params.into_iter().map(place).collect() }
    }

    /// How many words hold the operands, and later the result.
    pub fn words(&self) -> usize {
        self.params.last().map_or(0, |(shape, start)| start + shape.lanes).max(self.result.lanes)
    }
}

/// The operands of a call, seen from one lane of its result.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub signature: &'a Signature,
    pub words: &'a [u64],
    pub lane: usize,
}

impl Call<'_> {
    fn at(self, lane: usize) -> Self {
        Call { lane, ..self }
    }

    fn result(self) -> Scalar {
        self.signature.result.scalar
    }

    fn shape(self, operand: usize) -> Shape {
        self.signature.params[operand].0
    }

    /// This lane of an operand. A scalar is the same in every lane.
    fn bits(self, operand: usize) -> u64 {
        let (shape, start) = self.signature.params[operand];
        self.words[start + self.lane.min(shape.lanes - 1)]
    }

    fn float(self, operand: usize) -> f64 {
        self.shape(operand).scalar.decode(self.bits(operand))
    }

    fn int(self, operand: usize, signed: bool) -> i128 {
        let bits = self.bits(operand);
        if signed { self.shape(operand).scalar.signed(bits).into() } else { bits.into() }
    }
}

/// A call that the active lanes of a SIMD group make together, seen from one of them.
#[derive(Clone, Copy)]
pub struct Simd<'a> {
    pub call: Call<'a>,
    pub me: usize,
    pub words: &'a [Option<&'a [u64]>; SIMD_WIDTH],
}

impl<'a> Simd<'a> {
    /// The same call in another thread, if that is active.
    fn of(self, thread: usize) -> Option<Call<'a>> {
        self.words.get(thread).copied().flatten().map(|words| Call { words, ..self.call })
    }
}

/// Which way a run moves inexact results.
#[derive(Clone, Copy, Debug, Default)]
pub enum Noise {
    #[default]
    None,
    Up,
    Down,
    /// By a hash of the result and this seed, so that equal operands still give equal results.
    Mixed(u64),
}

pub enum Argument {
    Pointer(u64),
    BuiltIn(String),
}

/// What intrinsics work on.
pub struct State {
    pub memory: Memory,
    pub group: Group,
    pub arguments: Vec<Argument>,
    /// The addresses of the function constants that were given.
    pub defined: Vec<u64>,
    pub junk: u8,
    pub noise: Noise,
    pub inexact: bool,
    /// The bits of each NaN that arithmetic gives, at the top of a word. Otherwise the processor's.
    pub nan: Option<u32>,
    pub made_nan: bool,
    pub used_atomics: bool,
    /// If loads may be stale: by address, what an atomic first overwrote, and the last group to know.
    pub overwritten: Option<FxHashMap<u64, (u64, Group)>>,
}

impl State {
    /// The result of arithmetic. Metal does not say which sign or payload a NaN has.
    fn computed(&mut self, scalar: Scalar, value: f64) -> u64 {
        self.made_nan |= value.is_nan();
        match self.nan.filter(|_| value.is_nan()) {
            Some(nan) => scalar.encode(f64::NAN) | u64::from(nan >> (32 - scalar.bits())),
            None => scalar.encode(value),
        }
    }

    /// A result that a device may miss by `error`.
    fn approximate(&mut self, scalar: Scalar, value: f64, error: f64) -> u64 {
        if error == 0.0 || !value.is_finite() || !error.is_finite() {
            return self.computed(scalar, value);
        }
        self.inexact = true;
        scalar.encode(match self.noise {
            Noise::None => value,
            Noise::Up => value + error,
            Noise::Down => value - error,
            Noise::Mixed(seed)
                if FxBuildHasher.hash_one((value.to_bits(), seed, seed)) & 16 == 0 =>
            {
                value + error
            }
            Noise::Mixed(_) => value - error,
        })
    }

    /// A result that Metal does not specify.
    fn unspecified(&self) -> u64 {
        u64::from_le_bytes([self.junk; 8])
    }
}

type Lane = Result<u64, Discard>;
type Alone = Box<dyn Fn(&mut State, Call) -> Lane>;
type Together = Box<dyn Fn(&mut State, Simd) -> Lane>;

pub enum Work {
    Alone(Alone),
    Together(Together),
    SimdBarrier,
    Barrier,
}

fn alone(compute: impl Fn(&mut State, Call) -> Lane + 'static) -> Option<Work> {
    Some(Work::Alone(Box::new(compute)))
}

fn together(compute: impl Fn(&mut State, Simd) -> Lane + 'static) -> Option<Work> {
    Some(Work::Together(Box::new(compute)))
}

pub struct Intrinsic {
    pub signature: Signature,
    pub work: Work,
}

/// Whether a function of this name may wait for other threads.
pub fn may_wait(name: &str) -> bool {
    ["air.simd", "air.quad_", "air.wg."].iter().any(|prefix| name.starts_with(prefix))
}

/// The intrinsic of this name, if the runtime has it.
pub fn find(name: &str, signature: Signature) -> Option<Intrinsic> {
    let parts: Vec<_> = name.split('.').skip(1).collect();
    let on_floats = signature.params.first().is_some_and(|(shape, _)| shape.scalar.is_float());
    let work = match parts[..] {
        ["wg", "barrier"] => Some(Work::Barrier),
        ["simdgroup", "barrier"] => Some(Work::SimdBarrier),
        ["argument", index] => access::argument(index.parse().ok()?),
        ["convert", to, _, from, _] => float::convert(to, from),
        [first, ..] if first.starts_with("simdgroup_matrix_8x8_") => matrix::find(first),
        [first, ..] if may_wait(name) => simd::find(first, parts.contains(&"s")),
        [first, ..] if on_floats => float::find(first),
        [first, ..] => access::find(&parts).or_else(|| integer::find(first, parts.contains(&"s"))),
        [] => None,
    };
    (signature.result.lanes <= MOST_LANES).then_some(Intrinsic { signature, work: work? })
}
