//! Seeded AIR kernels with irreducible and deeply nested control flow, pointer phis, odd widths and
//! accesses of mixed sizes. Each is defined for every input and always ends.
//!
//! A program works on a few typed registers. Every block starts with a phi for each, so any graph of
//! blocks is valid SSA. Each thread has its own slices of memory, and in the end writes out its
//! registers, the path that it took and a digest of its slices.

mod flow;
mod statement;

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::launch::{Data, Fill, Launch};
use crate::scalar::Scalar;

const THREADS: usize = 8;
/// The bytes of one thread's slice of a buffer or an array.
const SLICE: usize = 64;
/// A thread takes no more edges backward after this many blocks.
const FUEL: usize = 120;
/// About how many statements a program has. A driver takes longer to compile more than they find.
const STATEMENTS: usize = 16;

/// The launch that every program takes.
pub fn launch(seed: u64) -> Launch {
    let slices = |slot: u32, count| {
        (
            slot,
            Data::array(
                Scalar::Int(64),
                count * THREADS * SLICE / 8,
                Fill::Bits,
                seed * 4 + u64::from(slot),
            ),
        )
    };
    Launch {
        threads: [THREADS as u32, 1, 1],
        group: [THREADS as u32 / 2, 1, 1],
        buffers: [slices(0, 1), slices(1, 1), slices(2, 1), slices(3, 4)].into(),
        ..Launch::default()
    }
}

/// The `.ll` text of a program.
pub fn text(seed: u64) -> String {
    text_without(seed, &BTreeSet::new()).0
}

/// The same less some of its statements, branches and results, which are numbered in order. Also
/// gives the count of those parts.
pub fn text_without(seed: u64, omitted: &BTreeSet<usize>) -> (String, usize) {
    let mut rng = Rng::with_seed(seed);
    let successors = flow::graph(&mut rng);
    let mut writer = Writer { rng, omitted: omitted.clone(), ..Writer::default() };
    writer.start();
    let mut bodies = vec![(std::mem::take(&mut writer.lines), writer.values())];
    for (block, targets) in successors.iter().enumerate().skip(1) {
        writer.enter(block);
        for _ in 0..writer.rng.usize(..2 * STATEMENTS + successors.len()) / successors.len() {
            writer.part(Writer::statement);
        }
        if targets.is_empty() {
            writer.finish()
        } else {
            writer.branch(block, targets)
        }
        bodies.push((std::mem::take(&mut writer.lines), writer.values()));
    }
    let mut lines = Vec::new();
    for (block, (body, _)) in bodies.iter().enumerate() {
        lines.extend((block > 0).then(|| format!("b{block}:")));
        let sources = || {
            successors.iter().enumerate().flat_map(|(from, targets)| {
                targets.iter().filter(|&&to| to == block).map(move |_| from)
            })
        };
        for (index, register) in writer.registers.iter().enumerate().filter(|_| block > 0) {
            let incoming: Vec<_> =
                sources().map(|from| format!("[{}, %b{from}]", bodies[from].1[index])).collect();
            lines.push(format!(
                "  %r{index}.{block} = phi {} {}",
                register.ty,
                incoming.join(", ")
            ));
        }
        lines.extend(body.iter().map(|line| format!("  {line}")));
    }
    let declarations = Vec::from_iter(writer.declarations).join("\n");
    let text = include_str!("frame.ll").replace("; BODY", &lines.join("\n"));
    (text.replace("; DECLARATIONS", &declarations), writer.parts)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Type {
    /// Lanes and bits.
    Int(usize, usize),
    /// LLVM's name and AIR's.
    Float(&'static str, &'static str),
    Pointer(usize),
}

impl std::fmt::Display for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Type::Int(1, bits) => write!(out, "i{bits}"),
            Type::Int(lanes, bits) => write!(out, "<{lanes} x i{bits}>"),
            Type::Float(name, _) => write!(out, "{name}"),
            Type::Pointer(space) => write!(out, "ptr addrspace({space})"),
        }
    }
}

const BOOL: Type = Type::Int(1, 1);
const WORD: Type = Type::Int(1, 32);
const LONG: Type = Type::Int(1, 64);
const FLOATS: [Type; 3] =
    [Type::Float("float", "f32"), Type::Float("half", "f16"), Type::Float("bfloat", "bf16")];
const SPACES: [usize; 3] = [0, 1, 3];

#[derive(Clone, Debug)]
struct Value {
    ty: Type,
    name: String,
}

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.ty, self.name)
    }
}

/// The first two registers are not operands: they count blocks, and hash the path.
const BOOKKEEPING: usize = 2;

#[derive(Default)]
struct Writer {
    rng: Rng,
    registers: Vec<Value>,
    lines: Vec<String>,
    declarations: BTreeSet<String>,
    temporaries: usize,
    parts: usize,
    omitted: BTreeSet<usize>,
}

impl Writer {
    /// Writes a part, and takes it back if it is omitted. The rest draws the same numbers either way.
    fn part<T>(&mut self, write: impl FnOnce(&mut Writer) -> T) -> Option<T> {
        let (lines, registers) = (self.lines.len(), self.registers.clone());
        let result = write(self);
        self.parts += 1;
        if !self.omitted.contains(&(self.parts - 1)) {
            return Some(result);
        }
        self.lines.truncate(lines);
        self.registers = registers;
        None
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn values(&self) -> Vec<String> {
        self.registers.iter().map(|register| register.name.clone()).collect()
    }

    fn emit(&mut self, ty: Type, instruction: String) -> Value {
        self.temporaries += 1;
        self.lines.push(format!("%t{} = {instruction}", self.temporaries));
        Value { ty, name: format!("%t{}", self.temporaries) }
    }

    /// Chooses the registers, and fills them and the thread's slices from the input.
    fn start(&mut self) {
        let vector = [(2, 16), (4, 8), (3, 32), (2, 64), (4, 1), (8, 16), (2, 24)];
        let (lanes, bits) = self.pick(&vector);
        let widths = [
            32,
            self.pick(&[8, 16]),
            64,
            self.pick(&[2, 3, 7, 12, 24, 31]),
            self.pick(&[1, 5, 33, 40, 48, 63]),
        ];
        let numbers = widths
            .map(|bits| Type::Int(1, bits))
            .into_iter()
            .chain([Type::Int(lanes, bits), self.pick(&FLOATS)]);
        self.registers = [FUEL, 0].map(|start| Value { ty: WORD, name: start.to_string() }).into();
        for (index, ty) in numbers.enumerate() {
            let word = self.word_of("%input", 1, index);
            let value = self.cast(&word, ty);
            self.registers.push(value);
        }
        for space in SPACES {
            let pointer = self.fresh_pointer(space);
            self.registers.push(pointer);
        }
        self.lines.push("br label %b1".into());
    }

    /// Loads one of the 64-bit words of a slice.
    fn word_of(&mut self, slice: &str, space: usize, index: usize) -> Value {
        let at = self.emit(
            Type::Pointer(space),
            format!("getelementptr i64, {} {slice}, i64 {index}", Type::Pointer(space)),
        );
        self.emit(LONG, format!("load i64, {at}, align 8"))
    }

    fn enter(&mut self, block: usize) {
        for (index, register) in self.registers.iter_mut().enumerate() {
            register.name = format!("%r{index}.{block}");
        }
        self.registers[0] = self.emit(WORD, format!("sub {}, 1", self.registers[0]));
        let path = self.emit(WORD, format!("mul {}, 31", self.registers[1]));
        self.registers[1] = self.emit(WORD, format!("add {path}, {block}"));
    }

    /// The first target always lies ahead, and is the only one taken once the fuel is gone.
    fn branch(&mut self, block: usize, targets: &[usize]) {
        if let [only] = targets {
            return self.lines.push(format!("br label %b{only}"));
        }
        let path = self.registers[1].clone();
        let data = self.part(|this| this.operand(WORD)).unwrap_or(WORD.constant(0));
        let spread = self.emit(WORD, format!("mul {path}, 40503"));
        let mixed = self.emit(WORD, format!("xor {data}, {}", spread.name));
        let shift = self.rng.usize(..12);
        let shifted = self.emit(WORD, format!("lshr {mixed}, {shift}"));
        let mut choice = self.emit(WORD, format!("urem {shifted}, {}", targets.len() + 1));
        if targets.iter().any(|&target| target <= block) {
            let fuelled = self.emit(BOOL, format!("icmp sgt {}, 0", self.registers[0]));
            choice = self.emit(WORD, format!("select {fuelled}, {choice}, i32 0"));
        }
        let choice = self.part(|_| choice).unwrap_or(WORD.constant(0));
        let line = if let [ahead, other] = targets {
            format!(
                "br {}, label %b{ahead}, label %b{other}",
                self.emit(BOOL, format!("icmp eq {choice}, 0"))
            )
        } else {
            let cases: Vec<_> = targets
                .iter()
                .enumerate()
                .skip(1)
                .map(|(case, to)| format!("i32 {case}, label %b{to}"))
                .collect();
            format!("switch {choice}, label %b{} [{}]", targets[0], cases.join(" "))
        };
        self.lines.push(line);
    }

    /// Writes out the thread's state and returns.
    fn finish(&mut self) {
        let mut results = Vec::new();
        for register in self.registers.clone() {
            results.push(match register.ty {
                Type::Pointer(space) => self.word_of(&register.name, space, 0),
                Type::Float(..) => register,
                Type::Int(..) => self.cast(&register, LONG),
            });
        }
        for (slice, space) in [("%first", 0), ("%second", 0), ("%shared", 3)] {
            let mut digest = self.word_of(slice, space, 0);
            for index in 1..SLICE / 8 {
                let (word, scaled) = (
                    self.word_of(slice, space, index),
                    self.emit(LONG, format!("mul {digest}, 1000003")),
                );
                digest = self.emit(LONG, format!("add {scaled}, {}", word.name));
            }
            results.push(digest);
        }
        for (index, result) in results.iter().enumerate() {
            let at = self.emit(
                Type::Pointer(1),
                format!("getelementptr i64, ptr addrspace(1) %output, i64 {index}"),
            );
            self.part(|this| this.lines.push(format!("store {result}, {at}, align 8")));
        }
        self.lines.push("ret void".into());
    }
}
