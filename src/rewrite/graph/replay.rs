//! Interprets a lowering once for each signature, and replays it from then on.
//!
//! Most lowerings do the same whenever their operands have the same types and constants: the hundredth
//! `llvm.fadd` of two `f32` walks the same rules as the first. So the first is *recorded*, as the list
//! of the ops that reached the graph:
//!
//! ```text
//! llvm.srem(i32, i32):   2 = SDiv(0, 1)   3 = IMul(2, 1)   4 = ISub(0, 3)   result 4
//! ```
//!
//! The numbers are *slots*: the operands, then the result of each op. A replay adds the same ops over
//! the new operands, and each is simplified as usual. This is how a tracing JIT works, guards included:
//!
//! - A rule that looks into a value, by a nested pattern, known bits or `same`, or that opens a branch,
//!   *spoils* the recording, and is interpreted each time.
//! - If an op comes out as a constant where it was a value, the rules might have gone another way. The
//!   replay stops, and the interpreter starts over. It finds the terms that were added already, so the
//!   output is the same as with no replay at all.

use std::cell::Cell;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Graph;
use crate::error::Result;
use crate::ir::{Flags, Op, Type};
use crate::rewrite::expand::{Call, Item, Items, Machine, Sink};
use crate::rules::program::Code;

/// How often a signature is recorded before it is left to the interpreter. The first recording is often
/// spoiled by something that happens only once.
const ATTEMPTS: u8 = 4;
/// The most slots of a recording, which are searched one by one.
const MAX_SLOTS: usize = 128;

/// The op, its type and flags, and for each operand its type and any constant or handle.
type Signature = SmallVec<[u64; 8]>;

/// An item in a recording.
#[derive(Clone, Copy)]
enum Symbol {
    /// The same item each time: a constant, `none`, or a value that holds everywhere.
    Fixed(Item),
    /// The value in this slot, under this type.
    Slot(Type, u32),
}

/// One op that reached the graph.
struct Added {
    op: Op,
    ty: Type,
    flags: Flags,
    /// The rule that made it.
    origin: u32,
    /// In [`Recorder::symbols`].
    operands: Range<usize>,
    /// What it gave. `None` is a value that no slot had, and that takes the next one.
    outcome: Option<Symbol>,
}

#[derive(Clone)]
struct Recording {
    /// In [`Recorder::added`].
    added: Range<usize>,
    result: Symbol,
    /// What the interpreter counted against its budget.
    steps: usize,
}

#[derive(Default)]
struct Entry {
    recording: Option<Recording>,
    attempts: u8,
}

/// The recordings of one function.
#[derive(Default)]
pub struct Recorder {
    signatures: FxHashMap<Box<[u64]>, usize>,
    entries: Vec<Entry>,
    added: Vec<Added>,
    symbols: Vec<Symbol>,
    /// Whether a recording is being made, and is good so far.
    is_on: Cell<bool>,
    /// The values of the recording or the replay that is under way.
    slots: Vec<u32>,
    /// The values that the recording has [found](Recorder::found). If one is in a slot too, nothing
    /// tells which of the two a use meant.
    found: Vec<u32>,
    /// Whether the last op had an effect. Starting over would repeat it, so no op may follow.
    has_acted: bool,
}

impl Recorder {
    /// Gives up the recording: the rules have seen or done something that a replay would not.
    #[inline]
    pub fn spoil(&self) {
        self.is_on.set(false);
    }

    /// Notes that the rules got a value from elsewhere than an op, and will get the same each time.
    pub fn found(&mut self, item: Item) {
        if let (true, Item::Value(_, value)) = (self.is_on.get(), item) {
            self.found.push(value);
        }
    }

    fn symbol(&self, item: Item) -> Symbol {
        let Item::Value(ty, value) = item else { return Symbol::Fixed(item) };
        let slot = self.slots.iter().rposition(|&held| held == value);
        slot.map_or(Symbol::Fixed(item), |slot| Symbol::Slot(ty, slot as u32))
    }

    #[inline]
    fn item(&self, symbol: Symbol) -> Item {
        match symbol {
            Symbol::Fixed(item) => item,
            Symbol::Slot(ty, slot) => Item::Value(ty, self.slots[slot as usize]),
        }
    }
}

impl Graph<'_> {
    /// Rules fold a vector that is built from constants, although it is a value of the graph.
    #[inline]
    fn is_constant_vector(&self, item: Item) -> bool {
        matches!(item, Item::Value(ty, value) if ty.is_vector() && self.constant(value).is_some())
    }

    /// Fills the first slots and writes the call's signature, unless it must be interpreted.
    fn sign(&mut self, call: Call<'_>, flags: Flags, words: &mut Signature) -> bool {
        words.push(call.ty.to_raw() << 32 | u64::from(call.op.0) << 16 | u64::from(flags.0));
        self.recorder.slots.clear();
        for &operand in call.operands {
            let ty = operand.ty().to_raw();
            match operand {
                Item::Const(_, bits) => {
                    words.push(1 << 32 | ty);
                    words.push(bits);
                }
                _ if self.is_constant_vector(operand) => return false,
                // Rules ask facts of a handle, so each handle has its own recordings.
                Item::Value(own, value) => {
                    let equal = self.recorder.slots.iter().position(|&held| held == value);
                    words.push(equal.map_or(2, |slot| 3 + slot as u64) << 32 | ty);
                    if own.is_pointer() {
                        words.push(self.variable(value).map_or(u64::MAX, |id| id.0.into()));
                    }
                    self.recorder.slots.extend(equal.is_none().then_some(value));
                }
                _ => words.push(0),
            }
        }
        true
    }
}

impl Machine<'_, Graph<'_>> {
    /// Lowers one instruction of the input.
    pub fn apply_or_replay(&mut self, call: Call<'_>) -> Result<Item> {
        let has_rules = self.rules.op(call.op).code == Code::None && self.trace.is_none();
        let mut signature = Signature::new();
        if !has_rules || !self.sink.sign(call, self.instruction.flags, &mut signature) {
            return self.apply(call);
        }
        let recorder = &mut self.sink.recorder;
        let index = recorder.signatures.get(&signature[..]).copied().unwrap_or_else(|| {
            recorder.signatures.insert(signature[..].into(), recorder.entries.len());
            recorder.entries.push(Entry::default());
            recorder.entries.len() - 1
        });
        let operand_slots = recorder.slots.len();
        if let Some(recording) = recorder.entries[index].recording.clone()
            && let Some(result) = self.replay(recording)?
        {
            return Ok(result);
        }
        let recorder = &mut self.sink.recorder;
        if recorder.entries[index].attempts == ATTEMPTS {
            return self.apply(call);
        }
        recorder.entries[index].attempts += 1;
        recorder.slots.truncate(operand_slots);
        recorder.found.clear();
        recorder.has_acted = false;
        recorder.is_on.set(true);
        let (first, steps) = (recorder.added.len(), self.budget.spent());
        let result = self.apply(call)?;
        let recorder = &mut self.sink.recorder;
        if recorder.is_on.take() && !recorder.found.iter().any(|it| recorder.slots.contains(it)) {
            recorder.entries[index].recording = Some(Recording {
                added: first..recorder.added.len(),
                result: recorder.symbol(result),
                steps: self.budget.spent() - steps,
            });
        }
        Ok(result)
    }

    /// The result of a recording over the values in the slots, unless a guard fails.
    fn replay(&mut self, recording: Recording) -> Result<Option<Item>> {
        let (flags, origin, steps) =
            (self.instruction.flags, self.instruction.origin(), self.budget.spent());
        let mut operands = Items::new();
        for at in recording.added {
            let recorder = &self.sink.recorder;
            let added = &recorder.added[at];
            operands.clear();
            for &symbol in &recorder.symbols[added.operands.clone()] {
                operands.push(recorder.item(symbol));
            }
            let Added { op, ty, outcome, .. } = *added;
            let expected = outcome.map(|symbol| recorder.item(symbol));
            self.begin(added.flags, added.origin);
            let result = self.add_term(Call { op, ty, operands: &operands })?;
            match (expected, result) {
                (Some(expected), _) if result == expected => {}
                (None, Item::Value(_, value)) if !self.sink.is_constant_vector(result) => {
                    self.sink.recorder.slots.push(value);
                }
                _ => {
                    self.begin(flags, origin);
                    return Ok(None);
                }
            }
        }
        self.begin(flags, origin);
        self.spend((steps + recording.steps).saturating_sub(self.budget.spent()))?;
        Ok(Some(self.sink.recorder.item(recording.result)))
    }

    /// Adds an op that stays, and records it.
    #[inline]
    pub(super) fn add_and_record(&mut self, call: Call<'_>) -> Result<Item> {
        // What simplification looks at is no part of the recording, since a replay simplifies again.
        if !self.sink.recorder.is_on.take() {
            return self.add_term(call);
        }
        let epoch = self.sink.scopes.epoch;
        let result = self.add_term(call)?;
        let (origin, graph) = (self.instruction.origin(), &mut self.sink);
        let is_constant = graph.is_constant_vector(result);
        let recorder = &mut graph.recorder;
        if recorder.has_acted || is_constant || recorder.slots.len() >= MAX_SLOTS {
            return Ok(result);
        }
        recorder.has_acted = graph.scopes.epoch != epoch;
        let first = recorder.symbols.len();
        for &operand in call.operands {
            recorder.symbols.push(recorder.symbol(operand));
        }
        let outcome = match recorder.symbol(result) {
            Symbol::Fixed(Item::Value(_, value)) => {
                recorder.slots.push(value);
                None
            }
            known => Some(known),
        };
        let (Call { op, ty, .. }, operands) = (call, first..recorder.symbols.len());
        recorder.added.push(Added {
            op,
            ty,
            flags: self.instruction.flags,
            origin,
            operands,
            outcome,
        });
        recorder.is_on.set(true);
        Ok(result)
    }
}
