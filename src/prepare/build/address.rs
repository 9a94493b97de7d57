//! Pointers: byte offsets in place of `GEP`, and loads from constant globals.

use super::Builder;
use crate::error::{Error, ErrorCode, Result};
use crate::ir::eval::sign_extend;
use crate::ir::{Aggregate, Flags, Fold, GlobalId, Imm, Node, Op, Space, Type, Value};
use crate::options::Bounds;
use crate::prepare::constants::{Datum, read};

/// Private and threadgroup memory, whose offsets in range fit 32 bits.
const SMALL_SPACES: [Space; 2] = [Space::THREAD, Space::THREADGROUP];
/// How many casts and additions are looked through for the root of a pointer.
const MAX_CHAIN: usize = 8;

/// The alignment of an address `offset` bytes after one that is aligned to `align`.
pub fn narrow_alignment(align: u64, offset: u64) -> Imm {
    Imm::of_align(align.max(1) | offset)
}

impl Builder<'_, '_> {
    /// A pointer a constant number of bytes further on.
    pub fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.int(Type::I64, bytes as u64);
        self.op(Op::PTR_ADD, self.ty(pointer), &[pointer, bytes])
    }

    /// Spells out a `GEP`. A constant offset is added before the run-time one that follows it, so
    /// that promotion can tell which array is indexed.
    pub(super) fn element_pointer(&mut self, node: &Node) -> Result<Value> {
        let malformed =
            || Error::invalid(ErrorCode::InvalidIr, "a getelementptr does not fit its type");
        let (mut pointer, mut ty, mut constant) = (node.args[0], node.imm.ty(), 0i64);
        for (depth, &index) in node.args[1..].iter().enumerate() {
            match self.types.aggregate(ty) {
                _ if depth == 0 => {}
                Some(Aggregate::Struct { .. }) => {
                    let field = self.bits(index).and_then(|at| self.types.member(ty, at));
                    let (field, offset) = field.ok_or_else(malformed)?;
                    (ty, constant) = (field, constant.wrapping_add(offset as i64));
                    continue;
                }
                Some(&Aggregate::Array { element, .. }) => ty = element,
                None => ty = ty.element(),
            }
            let stride = self.types.size(ty);
            if let Some(index) = self.signed(index) {
                constant = constant.wrapping_add(index.wrapping_mul(stride as i64));
            } else {
                pointer = self.offset(pointer, std::mem::take(&mut constant));
                pointer = self.index(pointer, index, stride);
            }
        }
        let pointer = self.offset(pointer, constant);
        Ok(self.reinterpret(pointer, node.ty))
    }

    fn index(&mut self, pointer: Value, index: Value, stride: u64) -> Value {
        let ty = self.ty(pointer);
        let small = ty.space().is_some_and(|space| SMALL_SPACES.contains(&space));
        // A guard must see an index that is out of range before it can wrap back in.
        let width =
            if small && self.cx.options.bounds != Bounds::Guard { Type::I32 } else { Type::I64 };
        let args = [self.resize(index, width, Op::SEXT), self.int(width, stride)];
        let bytes = self.add(Node { flags: Flags::NSW, ..Node::new(Op::MUL, width, &args) });
        self.op(Op::PTR_ADD, ty, &[pointer, bytes])
    }

    fn signed(&self, value: Value) -> Option<i64> {
        self.bits(value).map(|bits| sign_extend(self.ty(value), bits))
    }

    pub(super) fn fold_ptr_add(&mut self, base: Value, offset: Value) -> Option<Value> {
        match (self.signed(offset)?, self.out[base].op, &self.out[base].args[..]) {
            (0, ..) => Some(base),
            (second, Op::PTR_ADD, &[root, first]) => {
                Some(self.offset(root, self.signed(first)?.wrapping_add(second)))
            }
            _ => None,
        }
    }

    /// A pointer as another one plus a constant.
    fn displacement(&self, mut pointer: Value) -> (Value, i64) {
        let mut offset = 0i64;
        for _ in 0..MAX_CHAIN {
            let (base, step) = match (self.out[pointer].op, &self.out[pointer].args[..]) {
                (Op::BITCAST, &[base]) => (base, Some(0)),
                (Op::PTR_ADD, &[base, step]) => (base, self.signed(step)),
                _ => break,
            };
            let Some(step) = step else { break };
            (pointer, offset) = (base, offset.wrapping_add(step));
        }
        (pointer, offset)
    }

    /// The bytes from the root of a pointer, as an `i32`.
    pub fn offset_from_root(&mut self, mut pointer: Value) -> Value {
        let mut sum = self.zero(Type::I32);
        while let (Op::BITCAST | Op::PTR_ADD, &[base, ref step @ ..]) =
            (self.out[pointer].op, &self.out[pointer].args[..])
        {
            if let &[step] = step {
                let step = self.resize(step, Type::I32, Op::SEXT);
                sum = self.op(Op::ADD, Type::I32, &[sum, step]);
            }
            pointer = base;
        }
        sum
    }

    pub(super) fn compare_pointers(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        // Somewhere for a root to lie, so that small negative offsets keep their order.
        const ROOT: u64 = 1 << 62;
        let (a, b) = (self.displacement(a), self.displacement(b));
        let is_object = |(root, _): (Value, i64)| {
            matches!(self.out[root].op, Op::GLOBAL | Op::ALLOCA | Op::VARIABLE)
        };
        let is_null = |(root, offset): (Value, i64)| self.bits(root) == Some(0) && offset == 0;
        if a.0 == b.0 {
            let args = [a, b].map(|(_, at)| self.int(Type::I64, ROOT.wrapping_add_signed(at)));
            return Some(self.op(op, Type::BOOL, &args));
        }
        let distinct = is_object(a) && is_null(b) || is_null(a) && is_object(b);
        (distinct && matches!(op, Op::EQ | Op::NE))
            .then(|| self.int(Type::BOOL, (op == Op::NE).into()))
    }

    /// Private memory is undefined each time its `ALLOCA` runs, so all runs can share one object.
    pub(super) fn fold_alloca(&mut self, node: &Node) -> Option<Value> {
        let element = node.imm.ty();
        let ty = match node.args.first().map_or(Some(1), |&count| self.bits(count))? {
            1 => element,
            length => self.types.intern(Aggregate::Array { element, length }),
        };
        let alloca =
            self.out.nodes.add(Node::new(Op::ALLOCA, node.ty, &[]).with_imm(Imm::Type(ty)));
        self.allocas.push(alloca);
        Some(alloca)
    }

    fn global_at(&self, pointer: Value) -> Option<(GlobalId, i64)> {
        let (root, offset) = self.displacement(pointer);
        Some((self.out[root].imm.global()?, offset))
    }

    pub(super) fn fold_defined(&mut self, pointer: Value) -> Option<Value> {
        let defined = self.constants.is_defined(self.global_at(pointer)?.0)?;
        Some(self.int(Type::BOOL, defined.into()))
    }

    pub(super) fn fold_load(&mut self, from: Value, ty: Type) -> Option<Value> {
        let (index, offset) = self.global_at(from)?;
        let global = &self.globals[index];
        if !global.constant || !self.constants.is_known(index) {
            return None;
        }
        Some(match read(global, self.types, offset, ty)? {
            Datum::Bits(constant) => self.constant(constant),
            Datum::Pointer { global, offset } => {
                let space = Type::pointer(self.globals[global].space);
                let root = self.leaf(&Node::global(space, global));
                let pointer = self.offset(root, offset);
                self.reinterpret(pointer, ty)
            }
        })
    }
}
