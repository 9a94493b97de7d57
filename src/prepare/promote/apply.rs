//! Turns the accesses to promoted memory into reads and writes of slots.

use std::ops::Range;

use smallvec::SmallVec;

use super::access::{Address, overlap};
use super::{Fate, Plan, Slot, Span, extent};
use crate::ir::{Aggregate, Args, Fold, Imm, Node, Op, Type, Value};
use crate::prepare::build::{Builder, Piece, narrow_alignment};

/// What is left of an object starts at a multiple of this, so that accesses keep their alignment.
const KEPT_ALIGN: i64 = 16;

type Pieces = SmallVec<[Piece; 4]>;

impl Plan {
    /// The result of `source`, whose copy would be `node`, if the plan replaces it. `values` are the
    /// current values of the slots.
    #[inline]
    pub fn apply(
        &self,
        value: Value,
        source: &Node,
        node: &Node,
        values: &mut [Value],
        builder: &mut Builder<'_, '_>,
    ) -> Option<Value> {
        let is_access =
            matches!(source.op, Op::ALLOCA | Op::LOAD | Op::STORE | Op::MEMCPY | Op::MEMSET);
        if self.fates.is_empty() || !is_access {
            return None;
        }
        Slots { plan: self, values, builder }.replace(value, source, node)
    }

    /// Like [`Plan::locate`], if an access of this size goes to slots.
    fn promoted(&self, pointer: Value, bytes: u64) -> Option<(Address, &Fate)> {
        self.locate(pointer).filter(|(address, fate)| {
            fate.kept.as_ref().is_none_or(|kept| {
                address.is_constant() && !overlap(kept, &span(address.offset, bytes))
            })
        })
    }
}

fn span(offset: i64, bytes: u64) -> Span {
    offset..offset + bytes as i64
}

struct Slots<'s, 'a, 'c> {
    plan: &'s Plan,
    values: &'s mut [Value],
    builder: &'s mut Builder<'a, 'c>,
}

impl Slots<'_, '_, '_> {
    fn replace(&mut self, value: Value, source: &Node, node: &Node) -> Option<Value> {
        match (source.op, &source.args[..]) {
            (Op::ALLOCA, _) => return self.shrink(node, self.plan.locate(value)?.1.kept.as_ref()?),
            (Op::LOAD, &[from]) => return self.load(from, node),
            (Op::STORE, &[to, _]) => self.store(to, node)?,
            (Op::MEMCPY, &[to, from, _]) => self.copy(to, from, node)?,
            (Op::MEMSET, &[to, ..]) => self.fill(to, node)?,
            _ => return None,
        }
        Some(self.builder.zero(Type::VOID))
    }

    /// A smaller object for the bytes that stay, and the address at which the old one would start.
    fn shrink(&mut self, alloca: &Node, kept: &Span) -> Option<Value> {
        let start = kept.start - kept.start.rem_euclid(KEPT_ALIGN);
        let length = kept.end.abs_diff(start).div_ceil(4);
        let ty = self.builder.types.intern(Aggregate::Array { element: Type::I32, length });
        let smaller = self.builder.add(alloca.clone().with_imm(Imm::Type(ty)));
        Some(self.builder.offset(smaller, -start))
    }

    fn slots(&self, fate: &Fate, offset: i64, bytes: u64) -> Range<usize> {
        self.plan.slots_in(fate, &span(offset, bytes))
    }

    /// The current values of some bytes, placed from the first of them.
    fn pieces(&self, fate: &Fate, offset: i64, bytes: u64) -> Pieces {
        let piece = |at: usize| Piece {
            at: 8 * (self.plan.slots[at].span.start - offset),
            value: self.values[at],
        };
        self.slots(fate, offset, bytes).map(piece).collect()
    }

    fn read(&mut self, fate: &Fate, offset: i64, ty: Type) -> Value {
        let bytes = self.builder.types.stored_size(ty);
        match self.whole_slot(fate, offset, bytes) {
            Some(at) if self.builder.ty(self.values[at]) == ty => self.values[at],
            _ => {
                let pieces = self.pieces(fate, offset, bytes);
                self.builder.assemble(&pieces, 0, ty)
            }
        }
    }

    /// The slot that some bytes are all of. Most accesses are to one, and at its own type.
    fn whole_slot(&self, fate: &Fate, offset: i64, bytes: u64) -> Option<usize> {
        let first = self.slots(fate, offset, bytes).next();
        first.filter(|&at| self.plan.slots[at].span == span(offset, bytes))
    }

    /// Sets each slot of some bytes to what `value` gives for its distance from the first, and its type.
    fn set(
        &mut self,
        fate: &Fate,
        offset: i64,
        bytes: u64,
        mut value: impl FnMut(&mut Builder<'_, '_>, i64, Type) -> Value,
    ) {
        for at in self.slots(fate, offset, bytes) {
            let Slot { span, ty } = &self.plan.slots[at];
            self.values[at] = value(self.builder, span.start - offset, *ty);
        }
    }

    fn write(&mut self, fate: &Fate, offset: i64, value: Value) {
        let bytes = self.builder.types.stored_size(self.builder.ty(value));
        if let Some(at) = self.whole_slot(fate, offset, bytes)
            && self.plan.slots[at].ty == self.builder.ty(value)
        {
            self.values[at] = value;
            return;
        }
        let pieces = self.builder.pieces(value, 0);
        self.set(fate, offset, bytes, |builder, at, ty| builder.assemble(&pieces, 8 * at, ty));
    }

    fn load(&mut self, from: Value, node: &Node) -> Option<Value> {
        let (address, fate) = self.plan.promoted(from, self.builder.types.stored_size(node.ty))?;
        if address.is_constant() {
            return Some(self.read(fate, address.offset, node.ty));
        }
        let actual = self.builder.offset_from_root(node.args[0]);
        let mut chosen = None;
        for offset in extent::choices(fate.ty, address, node.ty, self.builder.types) {
            let here = self.read(fate, offset, node.ty);
            let choose = |other| self.builder.choose(actual, offset as u64, here, other);
            chosen = Some(chosen.map_or(here, choose));
        }
        Some(chosen.unwrap_or_else(|| self.builder.zero(node.ty)))
    }

    fn store(&mut self, to: Value, node: &Node) -> Option<()> {
        let (value, ty) = (node.args[1], self.builder.ty(node.args[1]));
        let (address, fate) = self.plan.promoted(to, self.builder.types.stored_size(ty))?;
        if address.is_constant() {
            self.write(fate, address.offset, value);
            return Some(());
        }
        let actual = self.builder.offset_from_root(node.args[0]);
        for offset in extent::choices(fate.ty, address, ty, self.builder.types) {
            let old = self.read(fate, offset, ty);
            let new = self.builder.choose(actual, offset as u64, value, old);
            self.write(fate, offset, new);
        }
        Some(())
    }

    fn copy(&mut self, to: Value, from: Value, node: &Node) -> Option<()> {
        self.plan.locate(to).or(self.plan.locate(from))?;
        let bytes = self.builder.bits(node.args[2])?;
        let source = self.plan.promoted(from, bytes);
        let pieces = source.map(|(address, fate)| self.pieces(fate, address.offset, bytes));
        let access = |builder: &mut Builder<'_, '_>, op, ty, end: usize, at: i64| {
            let pointer = builder.offset(node.args[end], at);
            let access = Node { flags: node.flags, ..Node::new(op, ty, &[pointer]) };
            access.with_imm(narrow_alignment(node.imm.align(), at as u64))
        };
        match (self.plan.promoted(to, bytes), pieces) {
            (Some((address, fate)), pieces) => {
                self.set(fate, address.offset, bytes, |builder, at, ty| match &pieces {
                    Some(pieces) => builder.assemble(pieces, 8 * at, ty),
                    None => {
                        let load = access(builder, Op::LOAD, ty, 1, at);
                        builder.add(load)
                    }
                });
            }
            (None, pieces) => {
                for Piece { at, value } in pieces? {
                    let mut store = access(self.builder, Op::STORE, Type::VOID, 0, at / 8);
                    store.args.push(value);
                    self.builder.add(store);
                }
            }
        }
        Some(())
    }

    fn fill(&mut self, to: Value, node: &Node) -> Option<()> {
        let (address, fate) = self.plan.locate(to).filter(|(address, _)| address.is_constant())?;
        let (byte, bytes) = (node.args[1], self.builder.bits(node.args[2])?);
        let repeated: [Piece; 8] =
            std::array::from_fn(|at| Piece { at: 8 * at as i64, value: byte });
        self.set(fate, address.offset, bytes, |builder, _, ty| builder.assemble(&repeated, 0, ty));
        let filled = span(address.offset, bytes);
        if let Some(kept) = fate.kept.as_ref().filter(|kept| overlap(kept, &filled)) {
            let (start, end) = (kept.start.max(filled.start), kept.end.min(filled.end));
            let pointer = self.builder.offset(node.args[0], start - filled.start);
            let length = self.builder.int(Type::I64, end.abs_diff(start));
            let rest = Node { args: Args::from_slice(&[pointer, byte, length]), ..*node };
            self.builder.add(
                rest.with_imm(narrow_alignment(node.imm.align(), start.abs_diff(filled.start))),
            );
        }
        Some(())
    }
}
