//! Writes the loads and stores of each run, for each root that it can have.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::access::{Access, Accesses, Views};
use super::arrays::Arrays;
use super::bytes::{Bytes, low_bytes};
use super::code::Code;
use super::heap::Heap;
use super::offset::Offset;
use super::pointer::{self, Pointer, Pointers, leaf};
use super::residue::Residue;
use super::root::{Root, origins};
use super::roots::RootTable;
use super::runs::Run;
use super::setting::Setting;
use super::view::{Piece, Pieces, Range, WIDEST_VIEW, WORD};
use crate::error::Result;
use crate::ir::variable::{Length, Passed};
use crate::ir::{Exit, Flags, Node, Op, Type, Value, Variable};

/// A run is worth a test of its alignment at run time if it has this many pieces without one.
const PIECES_WORTH_A_TEST: usize = 4;

/// Rewrites the blocks of a function whose pointers are resolved.
pub struct Lowering<'a, 'f> {
    pub code: Code<'f>,
    pub pointers: &'a Pointers,
    pub roots: &'a RootTable,
    pub heap: &'a Heap,
    pub accesses: &'a Accesses,
    pub arrays: &'a Arrays,
    pub variables: &'a [Variable],
    pub setting: &'a Setting<'a>,
    pub views: FxHashMap<Root, Views>,
}

/// Where an access goes, once its origin is known.
#[derive(Clone, Copy)]
pub struct AccessPlace<'a> {
    pub access: &'a Access,
    pub origin: Root,
    pub offset: Offset,
    /// Whether the pointer is not null.
    pub valid: Value,
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn pointer(&self, value: Value) -> Result<Pointer> {
        pointer::of(self.pointers, value)
    }

    /// Runs `arm` for the case that `selector` has, or else for the last, and gives its results.
    pub(super) fn switch(
        &mut self,
        selector: Value,
        all: &[u32],
        mut arm: impl FnMut(&mut Self, u32) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let cases: Vec<u64> = match all {
            &[only] => return arm(self, only),
            _ => all[..all.len() - 1].iter().map(|&case| case.into()).collect(),
        };
        let mut fork = self.code.fork(all.len(), |edges| Exit::Switch { selector, cases, edges });
        for &case in all {
            let results = arm(self, case)?;
            self.code.end_arm(&mut fork, &results);
        }
        Ok(self.code.join(fork))
    }

    /// Runs `arm` for the place that an access reaches. Through null, its results are zeros.
    pub(super) fn reach(
        &mut self,
        access: &'a Access,
        pointer: Pointer,
        results: &[Type],
        mut arm: impl FnMut(&mut Self, AccessPlace<'a>) -> Vec<Value>,
    ) -> Result<Vec<Value>> {
        let mut origins = origins(&access.roots, self.variables);
        let mut valid = self.code.constant(Type::BOOL, 1);
        if let [Root::NULL, _] = origins[..] {
            origins.remove(0);
            valid = self.code.test(Op::NE, pointer.tag, Root::NULL.0.into());
        }
        let tags: SmallVec<[u32; 4]> = origins.iter().map(|origin| origin.0).collect();
        self.switch(pointer.tag, &tags, |this, tag| {
            Ok(match Root(tag) {
                Root::NULL => results.iter().map(|&ty| this.code.constant(ty, 0)).collect(),
                origin => arm(this, AccessPlace { access, origin, offset: pointer.offset, valid }),
            })
        })
    }

    pub(super) fn load(&mut self, run: &Run<'a>) -> Result<()> {
        let types: Vec<Type> = run.members.iter().map(|member| member.access.ty).collect();
        let range = run.range();
        let values = self.reach(run.access(), run.pointer, &types, |this, place| {
            let bytes = this.read(place, range);
            let members = run.members.iter();
            members.map(|it| bytes.get(&mut this.code, run.distance(it), it.access.ty)).collect()
        })?;
        for (member, value) in run.members.iter().zip(values) {
            self.code.replace(member.access.value, value);
        }
        Ok(())
    }

    pub(super) fn store(&mut self, run: &Run<'a>) -> Result<()> {
        let mut bytes = Bytes::default();
        for member in &run.members {
            let value = self.code.function[member.access.value].args[1];
            bytes.put(&mut self.code, run.distance(member), member.access.size(), value);
        }
        let range = run.range();
        self.reach(run.access(), run.pointer, &[], |this, place| {
            let (pieces, wide) = this.plan(place, range);
            match wide {
                None => this.write(place, range.start, &pieces, &bytes),
                Some((start, wide)) => {
                    let mut fork = this.fork_on_alignment(place.offset, start.modulus);
                    for (start, pieces) in [(start, wide), (range.start, pieces)] {
                        this.write(place, start, &pieces, &bytes);
                        this.code.end_arm(&mut fork, &[]);
                    }
                }
            }
            Vec::new()
        })?;
        Ok(())
    }

    /// The pieces of a range; and far fewer, if an alignment that it may have at run time allows them.
    fn plan(&self, place: AccessPlace, range: Range) -> (Pieces, Option<(Residue, Pieces)>) {
        let cut = |range: Range| range.cut(self.arrays.cells(place.origin), &self.setting.features);
        let pieces = cut(range);
        let start = Residue::new(WIDEST_VIEW.min(1 << range.length.ilog2()), 0);
        let may_be_aligned = range.start.modulus < start.modulus && range.start.value == 0;
        let is_worth_it = pieces.len() >= PIECES_WORTH_A_TEST && !self.setting.guard;
        let wide = (may_be_aligned && is_worth_it).then(|| cut(Range { start, ..range }));
        let wide = wide.filter(|wide| 2 * wide.len() <= pieces.len());
        (pieces, wide.map(|wide| (start, wide)))
    }

    /// Starts a branch whose first arm runs if the offset is a multiple of `alignment`.
    fn fork_on_alignment(&mut self, offset: Offset, alignment: u64) -> super::code::Fork {
        let unit = offset.unit().min(alignment.ilog2());
        let index = offset.index(&mut self.code, unit, Type::I32);
        let low = self.code.with(Op::AND, index, (alignment >> unit) - 1);
        let condition = self.code.test(Op::EQ, low, 0);
        self.code.fork(2, |edges| Exit::Branch {
            condition,
            edges: [edges[0].clone(), edges[1].clone()],
        })
    }

    fn read(&mut self, place: AccessPlace, range: Range) -> Bytes {
        let (pieces, wide) = self.plan(place, range);
        let Some((start, wide)) = wide else {
            let values = self.read_pieces(place, range.start, &pieces);
            return self.gather(&pieces, &values);
        };
        // Both arms yield the wide pieces, so that the fast one does not wait for its loads.
        let mut fork = self.fork_on_alignment(place.offset, start.modulus);
        let values = self.read_pieces(place, start, &wide);
        self.code.end_arm(&mut fork, &values);
        let values = self.read_pieces(place, range.start, &pieces);
        let bytes = self.gather(&pieces, &values);
        let values: Vec<Value> = wide.iter().map(|piece| self.value_of(&bytes, piece)).collect();
        self.code.end_arm(&mut fork, &values);
        let values = self.code.join(fork);
        self.gather(&wide, &values)
    }

    fn gather(&mut self, pieces: &[Piece], values: &[Value]) -> Bytes {
        let mut bytes = Bytes::default();
        for (piece, &value) in pieces.iter().zip(values) {
            bytes.put(&mut self.code, piece.at, piece.size, value);
        }
        bytes
    }

    /// The bytes of a piece, in the low bits of a value of its view.
    fn value_of(&mut self, bytes: &Bytes, piece: &Piece) -> Value {
        match piece.view {
            Type::I32 => bytes.word(&mut self.code, piece.at, piece.size),
            view => bytes.get(&mut self.code, piece.at, view),
        }
    }

    fn read_pieces(&mut self, place: AccessPlace, start: Residue, pieces: &[Piece]) -> Vec<Value> {
        let is_constant = place.access.roots.iter().all(|&root| self.accesses.is_constant(root));
        let op = if is_constant { self.setting.ops.load_constant } else { self.setting.ops.load };
        let mut read = |piece: &Piece| {
            let Some(args) = self.locate(place, piece) else {
                return self.code.constant(piece.view, 0);
            };
            let value = self.append(place, Node::new(op, piece.view, &args));
            match piece.partial {
                true => {
                    let shift = self.bit_in_word(place, start, piece);
                    self.code.binary(Op::LSHR, value, shift)
                }
                false => value,
            }
        };
        pieces.iter().map(&mut read).collect()
    }

    fn write(&mut self, place: AccessPlace, start: Residue, pieces: &[Piece], bytes: &Bytes) {
        for piece in pieces {
            let Some(args) = self.locate(place, piece) else { continue };
            let mut node = Node::new(self.setting.ops.store, Type::VOID, &args);
            let value = self.value_of(bytes, piece);
            if piece.partial {
                let shift = self.bit_in_word(place, start, piece);
                let mask = self.code.constant(Type::I32, low_bytes(piece.size));
                let value = self.code.binary(Op::AND, value, mask);
                node.op = self.setting.ops.store_bits;
                node.args.extend([mask, value].map(|bits| self.code.binary(Op::SHL, bits, shift)));
            } else {
                node.args.push(value);
            }
            self.append(place, node);
        }
    }

    /// The position in its word of the first bit of a partial piece.
    fn bit_in_word(&mut self, place: AccessPlace, start: Residue, piece: &Piece) -> Value {
        let here = start.plus(piece.at as i64);
        if here.modulus >= WORD {
            return self.code.constant(Type::I32, here.value as u64 % WORD * 8);
        }
        let offset = place.offset.plus(piece.at as i64);
        let unit = offset.unit().min(1);
        let index = offset.index(&mut self.code, unit, Type::I32);
        let index = self.code.with(Op::AND, index, (WORD >> unit) - 1);
        self.code.with(Op::SHL, index, (3 + unit).into())
    }

    /// Appends an access. A device address has no variable to be coherent, so the access is volatile.
    pub(super) fn append(&mut self, place: AccessPlace, mut node: Node) -> Value {
        let is_coherent = || place.access.roots.iter().any(|&root| self.accesses.is_coherent(root));
        if place.access.volatile || place.origin == Root::ADDRESS && is_coherent() {
            node.flags = node.flags.with(Flags::VOLATILE);
        }
        node.origin = self.code.function[place.access.value].origin;
        self.code.effect(node)
    }

    /// The root, the index and the guard of a piece. `None` if it is known to be out of range.
    pub(super) fn locate(&mut self, place: AccessPlace, piece: &Piece) -> Option<[Value; 3]> {
        let offset = place.offset.plus(piece.at as i64);
        let root = leaf(&mut self.code, place.origin, self.variables);
        let (index, in_range) = match place.origin {
            Root::ADDRESS => {
                let address = offset.index(&mut self.code, 0, Type::I64);
                let address = self.off_null(place, address);
                let mask = if piece.partial { !(WORD - 1) } else { u64::MAX };
                (self.code.with(Op::AND, address, mask), self.covers(place, address, piece.size))
            }
            _ => {
                let index = offset.index(&mut self.code, piece.stride().ilog2(), Type::I32);
                (index, self.within(place, offset, piece))
            }
        };
        for &root in
            place.access.roots.iter().filter(|it| it.origin(self.variables) == place.origin)
        {
            let views = self.views.entry(root).or_default();
            views.widest = views.widest.max(piece.stride());
            views.rounds_to_words |= piece.partial;
        }
        let guard = self.code.binary(Op::AND, place.valid, in_range);
        match self.code.as_constant(guard) {
            Some(0) => None,
            Some(_) => Some([root, index, self.code.none()]),
            None => Some([root, index, guard]),
        }
    }

    /// The address of an access to a slot that may be unbound, or else the stand-in that the host has
    /// passed for it. The access is skipped then, but lavapipe loads from an address that all threads
    /// share even in a branch that none takes.
    fn off_null(&mut self, place: AccessPlace, address: Value) -> Value {
        let is_passed = |root: &&Root| {
            root.buffer(self.variables).is_some_and(|it| it.passed == Passed::Address)
        };
        let buffer = place.access.roots.iter().find(is_passed);
        let Some(&buffer) = buffer.filter(|_| self.setting.cx.options.pipeline.runtime.unbound)
        else {
            return address;
        };
        let buffer = leaf(&mut self.code, buffer, self.variables);
        let start = self.code.unplaced(Node::new(self.setting.ops.base, Type::I64, &[buffer]));
        self.code.select(place.valid, address, start)
    }

    /// Whether a piece lies in its descriptor or array, as far as the shader has to check.
    fn within(&mut self, place: AccessPlace, offset: Offset, piece: &Piece) -> Value {
        let shift = piece.stride().ilog2();
        let length = match place.origin.variable(self.variables) {
            Some(Variable::Array(array)) => match array.length {
                Length::Fixed(length) | Length::Payload(length) => Some(i64::from(length)),
                _ => None,
            },
            _ => None,
        };
        let width = offset.count.map_or(Type::I32, |count| self.code.ty(count));
        let is_possible = |index| (0..length.unwrap_or((1 << 32) >> shift)).contains(&index);
        let is_possible = offset.count.is_some() || is_possible(offset.constant >> shift);
        let is_checked = self.setting.guard
            || self.setting.checks_buffers && place.origin.buffer(self.variables).is_some();
        if !is_possible || !is_checked || offset.count.is_none() && length.is_some() {
            return self.code.constant(Type::BOOL, is_possible.into());
        }
        let root = leaf(&mut self.code, place.origin, self.variables);
        let args =
            [root, offset.index(&mut self.code, shift, width), self.code.constant(piece.view, 0)];
        let within = self.code.unplaced(Node::new(self.setting.ops.within, Type::BOOL, &args));
        if place.origin.buffer(self.variables).is_none_or(|it| it.passed != Passed::Offset) {
            return within;
        }
        let start = self.code.unplaced(Node::new(self.setting.ops.base, Type::I32, &[root]));
        let bytes = offset.index(&mut self.code, 0, Type::I32);
        let is_past_start = self.code.pure(Op::UGE, Type::BOOL, &[bytes, start]);
        self.code.binary(Op::AND, within, is_past_start)
    }

    /// Whether some bytes at a device address lie in a buffer that the pointer can come from.
    fn covers(&mut self, place: AccessPlace, address: Value, size: u64) -> Value {
        let mut covered = self.code.constant(Type::BOOL, (!self.setting.guard).into());
        let is_address =
            |it: &&Root| self.setting.guard && it.origin(self.variables) == Root::ADDRESS;
        for &root in place.access.roots.iter().filter(is_address) {
            let named = if root.is_nested(self.variables) { Root::ADDRESS } else { root };
            let buffer = leaf(&mut self.code, named, self.variables);
            let args = [buffer, address, self.code.constant(Type::I64, size)];
            let inside = self.code.unplaced(Node::new(self.setting.ops.covers, Type::BOOL, &args));
            covered = self.code.binary(Op::OR, covered, inside);
        }
        covered
    }
}
