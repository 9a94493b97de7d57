//! Arrays, structs and wide vectors as lists of their parts: scalars and short vectors.
//!
//! Such a value is a `BUILD` that no block lists, so it leaves nothing behind. Its operands are its
//! first parts, flattened, and the parts after them are zero. A SIMD-group matrix has two.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::{Builder, narrow_alignment};
use crate::error::{Error, ErrorCode, Result};
use crate::ir::{Args, Fold, Node, Op, Type, Value};
use crate::prepare::limits;

/// The most lanes of a vector that stays whole.
const MAX_LANES: u32 = 4;

/// Whether this is a vector that is kept lane by lane.
#[inline]
pub fn is_wide(ty: Type) -> bool {
    ty.lanes() > MAX_LANES || ty.is_vector() && ty.is_pointer()
}

/// Whether values of this type are kept as their parts.
#[inline]
pub fn is_split(ty: Type) -> bool {
    ty.is_aggregate() || is_wide(ty)
}

/// The parts of a type.
#[derive(Debug, Default)]
pub struct Layout {
    /// The type and byte offset of each.
    parts: Vec<(Type, u64)>,
    /// The first part of each member, and then their count.
    members: Vec<usize>,
    /// Whether some parts are lanes that share a byte.
    packed: bool,
}

impl Layout {
    fn member(&self, index: u64) -> Range<usize> {
        self.members[index as usize]..self.members[index as usize + 1]
    }
}

impl Builder<'_, '_> {
    fn layout(&mut self, ty: Type) -> Result<Rc<Layout>> {
        if let Some(known) = self.layouts.get(&ty) {
            return Ok(Rc::clone(known));
        }
        let mut layout = Layout::default();
        let mut path = vec![(ty, 0u64, 0)];
        while let Some((whole, start, index)) = path.pop() {
            self.work.spend(1)?;
            if path.is_empty() {
                layout.members.push(layout.parts.len());
                limits::PARTS.check(layout.members.len())?;
            }
            let Some((member, mut offset)) = self.types.member(whole, index) else { continue };
            path.push((whole, start, index + 1));
            if whole.is_vector() {
                layout.packed |= whole.bits() % 8 != 0;
                offset = index * u64::from(whole.bits() / 8);
            }
            if is_split(member) {
                path.push((member, start.saturating_add(offset), 0));
            } else {
                layout.parts.push((member, start.saturating_add(offset)));
                limits::PARTS.check(layout.parts.len())?;
            }
        }
        Ok(Rc::clone(self.layouts.entry(ty).or_insert(Rc::new(layout))))
    }

    /// The split value with these first parts.
    pub fn whole(&mut self, ty: Type, mut parts: Args) -> Value {
        while parts.last().is_some_and(|&last| self.bits(last) == Some(0)) {
            parts.pop();
        }
        self.out.nodes.add(Node { args: parts, ..Node::new(Op::BUILD, ty, &[]) })
    }

    /// The first `count` parts of a value, or as many as it has. One that is not split is its only part.
    pub fn parts(&mut self, value: Value, count: usize) -> Result<Args> {
        let ty = self.ty(value);
        if !is_split(ty) {
            return Ok(Args::from_slice(&[value]));
        }
        let layout = self.layout(ty)?;
        let wanted = &layout.parts[..count.min(layout.parts.len())];
        self.work.spend(wanted.len())?;
        Ok(wanted.iter().enumerate().map(|(at, &(part, _))| self.part(value, at, part)).collect())
    }

    fn part(&mut self, whole: Value, at: usize, ty: Type) -> Value {
        self.out[whole].args.get(at).copied().unwrap_or_else(|| self.zero(ty))
    }

    /// How many parts of a split value may be other than zero.
    pub fn extent(&self, whole: Value) -> usize {
        self.out[whole].args.len()
    }

    /// One lane of any vector. A scalar stands for every lane.
    pub fn lane(&mut self, vector: Value, lane: u32) -> Value {
        match self.ty(vector) {
            ty if is_wide(ty) => self.part(vector, lane as usize, ty.element()),
            _ => self.short_lane(vector, lane),
        }
    }

    /// A scalar or any vector from its lanes. Only a wide one may have some left out.
    pub(super) fn vector(&mut self, ty: Type, lanes: Args) -> Value {
        if is_wide(ty) { self.whole(ty, lanes) } else { self.op(Op::BUILD, ty, &lanes) }
    }

    /// The vector of these lanes of `a` followed by `b`. A lane that names none is zero, unless it is a
    /// [gap in a splat](fill_splat).
    pub fn shuffle(
        &mut self,
        ty: Type,
        [a, b]: [Value; 2],
        picks: impl Iterator<Item = Option<u64>>,
    ) -> Value {
        let count = u64::from(self.ty(a).lanes());
        let mut picks: SmallVec<[_; 4]> = picks.map(|it| it.filter(|&it| it < 2 * count)).collect();
        if ty.is_float() && !is_wide(ty) {
            fill_splat(&mut picks);
        }
        let mut lanes = Args::new();
        for (at, &pick) in picks.iter().enumerate() {
            lanes.push(match pick {
                // A splat takes its lane out once.
                _ if at > 0 && picks[at - 1] == pick => lanes[at - 1],
                Some(lane) if lane < count => self.lane(a, lane as u32),
                Some(lane) => self.lane(b, (lane - count) as u32),
                None => self.zero(ty.element()),
            });
        }
        self.vector(ty, lanes)
    }

    /// Adds any instruction but a call or a shuffle. Of a wide result, only `needed` lanes are made.
    #[inline(always)]
    pub fn add_any(&mut self, node: &Node, needed: u32) -> Result<Value> {
        let split = is_split(node.ty) || node.args.iter().any(|&arg| is_split(self.ty(arg)));
        match node.op {
            Op::GEP if !split => self.element_pointer(node),
            _ if !split => Ok(self.simplify(node).unwrap_or_else(|| self.append(node))),
            _ => self.add_split(node, needed.min(node.ty.lanes())),
        }
    }

    fn add_split(&mut self, node: &Node, needed: u32) -> Result<Value> {
        let ty = node.ty;
        let count = if is_wide(ty) { needed as usize } else { usize::MAX };
        match (node.op, &node.args[..]) {
            (Op::COPY, &[value]) => Ok(value),
            (Op::REFUSE, _) => {
                self.append(&Node::new(Op::REFUSE, Type::VOID, &[]).with_imm(node.imm));
                Ok(self.zero(ty))
            }
            (Op::BUILD, members) => {
                let mut parts = Args::new();
                for &member in members {
                    parts.extend(self.parts(member, usize::MAX)?);
                }
                Ok(self.whole(ty, parts))
            }
            (Op::EXTRACT, &[whole, index]) => self.extract(whole, index, ty),
            (Op::INSERT, &[whole, member, index]) => self.insert(whole, member, index, count),
            (Op::SELECT, &[condition, a, b]) if ty.is_aggregate() => {
                let count = self.extent(a).max(self.extent(b));
                let pairs = self.parts(a, count)?.into_iter().zip(self.parts(b, count)?);
                let choose = |(a, b)| self.op(Op::SELECT, self.ty(a), &[condition, a, b]);
                let parts = pairs.map(choose).collect();
                Ok(self.whole(ty, parts))
            }
            (Op::LOAD, &[from]) => self.load(node, from, count),
            (Op::STORE, &[to, value]) => self.store(node, to, value),
            (Op::BITCAST, &[value]) if self.ty(value).lanes() != ty.lanes() => {
                self.work.spend((self.ty(value).lanes() + ty.lanes()) as usize)?;
                let pieces = self.pieces(value, 0);
                Ok(self.assemble(&pieces, 0, ty))
            }
            _ if ty.is_aggregate() && !node.args.iter().any(|&arg| is_split(self.ty(arg))) => {
                self.unpack(node)
            }
            _ => self.by_lane(node, needed),
        }
    }

    fn extract(&mut self, whole: Value, index: Value, ty: Type) -> Result<Value> {
        let Some(at) = self.bits(index) else {
            let mut chosen = self.zero(ty);
            for (at, lane) in (0..).zip(self.parts(whole, self.extent(whole))?) {
                chosen = self.choose(index, at, lane, chosen);
            }
            return Ok(chosen);
        };
        if !self.ty(whole).is_aggregate() {
            return Ok(self.lane(whole, at.try_into().unwrap_or(u32::MAX)));
        }
        let range = self.layout(self.ty(whole))?.member(at);
        if !is_split(ty) {
            return Ok(self.part(whole, range.start, ty));
        }
        self.work.spend(range.len())?;
        let parts =
            self.out[whole].args.iter().take(range.end).skip(range.start).copied().collect();
        Ok(self.whole(ty, parts))
    }

    fn insert(&mut self, whole: Value, member: Value, index: Value, count: usize) -> Result<Value> {
        let ty = self.ty(whole);
        let parts = match self.bits(index) {
            Some(at) if at >= self.types.member_count(ty) => return Ok(whole),
            Some(at) => {
                let range = self.layout(ty)?.member(at);
                let mut parts = self.parts(whole, self.extent(whole).max(range.end))?;
                parts[range].copy_from_slice(&self.parts(member, usize::MAX)?);
                parts
            }
            None => {
                let lanes = (0..).zip(self.parts(whole, count)?);
                lanes.map(|(at, lane)| self.choose(index, at, member, lane)).collect()
            }
        };
        Ok(self.whole(ty, parts))
    }

    /// `index == at ? hit : miss`.
    pub fn choose(&mut self, index: Value, at: u64, hit: Value, miss: Value) -> Value {
        if at > self.ty(index).mask() {
            return miss;
        }
        let at = self.int(self.ty(index), at);
        let condition = self.op(Op::EQ, Type::BOOL, &[index, at]);
        self.op(Op::SELECT, self.ty(hit), &[condition, hit, miss])
    }

    /// The types and offsets in which the first `count` parts of a value cross memory. Lanes of a wide
    /// vector go four at a time, so that the access can stay wide.
    fn transfers(&mut self, ty: Type, count: usize) -> Result<Vec<(Type, u64)>> {
        let layout = self.layout(ty)?;
        if layout.packed {
            let message = format!("cannot keep a {} in memory", self.types.describe(ty));
            return Err(Error::unsupported(ErrorCode::PackedVector, message));
        }
        let parts = &layout.parts[..count.min(layout.parts.len())];
        self.work.spend(parts.len())?;
        if ty.is_aggregate() || ty.is_pointer() {
            return Ok(parts.to_vec());
        }
        let group = |lanes: &[(Type, u64)]| (ty.with_lanes(lanes.len() as u32), lanes[0].1);
        Ok(parts.chunks(MAX_LANES as usize).map(group).collect())
    }

    /// The access of `node` to a `whole`, narrowed to the bytes at `offset`.
    fn access_part(&mut self, node: &Node, whole: Type, offset: u64) -> Node {
        let align = match node.imm.align() {
            0 => self.types.align(whole.element()),
            promised => promised,
        };
        let pointer = self.offset(node.args[0], offset as i64);
        let part = Node { flags: node.flags, ..Node::new(node.op, node.ty, &[pointer]) };
        part.with_imm(narrow_alignment(align, offset))
    }

    fn load(&mut self, node: &Node, from: Value, count: usize) -> Result<Value> {
        if let Some(int) = bit_packed(node.ty) {
            let bits = self.add(Node { ty: int, args: Args::from_slice(&[from]), ..*node });
            return self.add_split(&Node::new(Op::BITCAST, node.ty, &[bits]), node.ty.lanes());
        }
        let mut parts = Args::new();
        for (ty, offset) in self.transfers(node.ty, count)? {
            let load = Node { ty, ..self.access_part(node, node.ty, offset) };
            match self.add(load) {
                part if node.ty.is_aggregate() => parts.push(part),
                group => parts.extend((0..ty.lanes()).map(|lane| self.lane(group, lane))),
            }
        }
        Ok(self.whole(node.ty, parts))
    }

    fn store(&mut self, node: &Node, to: Value, value: Value) -> Result<Value> {
        let whole = self.ty(value);
        if let Some(int) = bit_packed(whole) {
            let bits = self.add_split(&Node::new(Op::BITCAST, int, &[value]), 1)?;
            return Ok(self.add(Node { args: Args::from_slice(&[to, bits]), ..*node }));
        }
        let mut parts = self.parts(value, usize::MAX)?.into_iter();
        for (ty, offset) in self.transfers(whole, usize::MAX)? {
            let count = if whole.is_aggregate() { 1 } else { ty.lanes() as usize };
            let group: Args = parts.by_ref().take(count).collect();
            let part = if count == 1 { group[0] } else { self.vector(ty, group) };
            let mut store = self.access_part(node, whole, offset);
            store.args.push(part);
            self.add(store);
        }
        Ok(self.zero(Type::VOID))
    }

    /// An op that gives a struct, such as a product's two halves.
    fn unpack(&mut self, node: &Node) -> Result<Value> {
        let layout = self.layout(node.ty)?;
        let member = |at| self.types.member(node.ty, at as u64).map(|(member, _)| member);
        if !(0..layout.members.len() - 1).filter_map(member).all(|member| !is_split(member)) {
            return Err(self.too_wide(node));
        }
        let result = self.append(node);
        let extract = |(at, &(ty, _))| {
            let index = self.int(Type::I32, at);
            self.append(&Node::new(Op::EXTRACT, ty, &[result, index]))
        };
        let parts = (0..).zip(&layout.parts).map(extract).collect();
        Ok(self.whole(node.ty, parts))
    }

    fn by_lane(&mut self, node: &Node, needed: u32) -> Result<Value> {
        let fits = |ty: Type| !ty.is_aggregate() && [1, node.ty.lanes()].contains(&ty.lanes());
        let lanewise = node.op.is_core() || self.cx.rules.op(node.op).lanewise;
        if !lanewise || !node.ty.is_vector() || !node.args.iter().all(|&arg| fits(self.ty(arg))) {
            return Err(self.too_wide(node));
        }
        let mut lanes = Args::new();
        for lane in 0..needed {
            self.work.spend(node.args.len())?;
            let args = node.args.iter().map(|&arg| self.lane(arg, lane)).collect();
            lanes.push(self.add_any(&Node { ty: node.ty.element(), args, ..*node }, 1)?);
        }
        Ok(self.vector(node.ty, lanes))
    }

    fn too_wide(&self, node: &Node) -> Error {
        let name = self.cx.rules.op_name(node.op);
        let message = format!("`{name}` cannot work on an aggregate or a vector of over 4 lanes");
        Error::unsupported(ErrorCode::WideOperand, message)
            .with_help("declare the op `lanewise`, or have the rule take the value apart")
    }
}

/// Makes `<1, 1, undef, 1>` a splat again. LLVM leaves such a gap where nothing uses a lane of `v * s`,
/// and with a zero there the product would no longer be a vector times a scalar. A fourth lane stays
/// as it is, since that is the padding of a vector of three on its way to memory.
fn fill_splat(picks: &mut [Option<u64>]) {
    let mut named = picks.iter().flatten();
    let only = named.next().filter(|&first| named.all(|lane| lane == first)).copied();
    if only.is_some() && picks.get(3) != Some(&None) {
        picks.fill(only);
    }
}

/// The integer in which a vector of lanes that share bytes crosses memory.
fn bit_packed(ty: Type) -> Option<Type> {
    let bits = ty.bits() * ty.lanes();
    (!ty.bits().is_multiple_of(8) && bits <= 64).then(|| Type::int(bits as u16))
}
