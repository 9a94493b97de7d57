//! The folding builder: the identities that passes apply as they write an instruction.
//!
//! These are only the folds that decide branches, trip counts and addresses, which the passes before
//! lowering cannot do without. All other simplification is left to `rules/simplify/`.

use super::{Args, Node, Nodes, Op, Type, Value, eval};

/// How far back a lane is looked for in a chain of insertions.
const MAX_INSERTIONS: usize = 8;

/// Writes instructions in their simplest form. A pass says where they go, and gets the folds.
pub trait Fold: Sized {
    /// The values so far.
    fn nodes(&self) -> &Nodes;

    /// The constant with these bits in each lane.
    fn int(&mut self, ty: Type, bits: u64) -> Value;

    /// A pure op with no flags and no immediate: what it [folds](Fold::fold) to, or else a new value.
    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value;

    /// The result of a node whose operands are all constants.
    fn evaluate(&mut self, node: &Node) -> Option<Value>;

    /// The short cut that [`evaluate`](Fold::evaluate) tries first, for two integer constants.
    #[inline]
    fn evaluate_integers(&mut self, node: &Node) -> Option<Value> {
        let [a, b] = node.args[..] else { return None };
        let bits = eval::on_integers(node.op, self.ty(a), self.bits(a)?, self.bits(b)?)?;
        Some(self.int(node.ty, bits))
    }

    /// The type of a value.
    fn ty(&self, value: Value) -> Type {
        self.nodes()[value].ty
    }

    /// The bits of a constant scalar or splat.
    fn bits(&self, value: Value) -> Option<u64> {
        self.nodes().as_constant(value).filter(|_| self.ty(value).bits() <= 64)
    }

    /// An integer at another width. `extend` is the op that widens it.
    fn resize(&mut self, value: Value, ty: Type, extend: Op) -> Value {
        match self.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.op(extend, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(Op::TRUNC, ty, &[value]),
        }
    }

    /// One lane of a vector of up to four, or a scalar itself.
    fn short_lane(&mut self, vector: Value, lane: u32) -> Value {
        let ty = self.ty(vector);
        if !ty.is_vector() {
            return vector;
        }
        let lane = self.int(Type::I32, lane.into());
        self.op(Op::EXTRACT, ty.element(), &[vector, lane])
    }

    /// A value that equals the node and is simpler, if there is one.
    fn fold(&mut self, node: &Node) -> Option<Value> {
        match (node.op, &node.args[..]) {
            (Op::COPY, &[value]) => Some(value),
            (Op::BUILD, lanes) => fold_build(self, node.ty, lanes),
            (Op::EXTRACT, &[vector, index]) => fold_extract(self, vector, self.bits(index)?),
            (Op::INSERT, &[vector, lane, index]) => fold_insert(self, vector, lane, index),
            (Op::SELECT, &[_, a, b]) if a == b => Some(a),
            (Op::SELECT, &[condition, a, b]) => match self.bits(condition) {
                Some(bit) => Some(if bit != 0 { a } else { b }),
                None => self.evaluate(node).or_else(|| fold_logic(self, condition, a, b)),
            },
            (op, &[value]) if op.is_cast() => {
                self.evaluate(node).or_else(|| fold_cast(self, op, node.ty, value))
            }
            (op, &[a, b]) if op.is_integer_binary() => {
                self.evaluate(node).or_else(|| fold_arithmetic(self, op, a, b))
            }
            // `x + 1 == x + 2` is false whatever `x` is.
            (Op::EQ | Op::NE, &[a, b]) => self.evaluate(node).or_else(|| {
                let ((a, first), (b, second)) = (addend(self, a), addend(self, b));
                let holds = (first == second) == (node.op == Op::EQ);
                (a == b).then(|| self.int(node.ty, holds.into()))
            }),
            _ => self.evaluate(node),
        }
    }
}

/// A value as something plus a constant.
fn addend(builder: &impl Fold, value: Value) -> (Value, u64) {
    match (builder.nodes()[value].op, &builder.nodes()[value].args[..]) {
        (Op::ADD, &[a, b]) => builder.bits(b).map_or((value, 0), |bits| (a, bits)),
        _ => (value, 0),
    }
}

/// An operand that is the op's identity, as in `x + 0`, or that absorbs the other, as in `x & 0`.
fn fold_arithmetic(builder: &mut impl Fold, op: Op, a: Value, b: Value) -> Option<Value> {
    let commutes = matches!(op, Op::ADD | Op::MUL | Op::AND | Op::OR | Op::XOR);
    let (a, b) = if commutes && builder.bits(a).is_some() { (b, a) } else { (a, b) };
    let ty = builder.ty(a);
    match (op, builder.bits(b)?) {
        (Op::ADD | Op::SUB | Op::OR | Op::XOR | Op::SHL | Op::LSHR | Op::ASHR, 0) => Some(a),
        (Op::MUL | Op::AND, 0) => Some(b),
        (Op::MUL | Op::UDIV | Op::SDIV, 1) => Some(a),
        (Op::AND, bits) if bits == ty.mask() => Some(a),
        (Op::OR, bits) if bits == ty.mask() => Some(b),
        _ => None,
    }
}

/// `select(c, true, false)`, which is what is left of `c && true`.
fn fold_logic(builder: &impl Fold, condition: Value, a: Value, b: Value) -> Option<Value> {
    (builder.ty(a) == builder.ty(condition) && builder.bits(a)? == 1 && builder.bits(b)? == 0)
        .then_some(condition)
}

/// A cast that does nothing, or that undoes the one before.
fn fold_cast(builder: &mut impl Fold, op: Op, ty: Type, value: Value) -> Option<Value> {
    let inner = &builder.nodes()[value];
    match (op, inner.op, &inner.args[..]) {
        (Op::BITCAST, ..) if inner.ty == ty => Some(value),
        (Op::BITCAST | Op::PTRTOINT | Op::INTTOPTR, Op::CONST, _) if inner.imm.bits() == 0 => {
            Some(builder.int(ty, 0))
        }
        (Op::BITCAST, Op::BITCAST, &[first]) => Some(builder.op(op, ty, &[first])),
        (Op::INTTOPTR, Op::PTRTOINT, &[pointer]) if inner.ty == Type::I64 => {
            Some(builder.op(Op::BITCAST, ty, &[pointer]))
        }
        (Op::PTRTOINT, Op::INTTOPTR, &[int]) if builder.ty(int) == ty && ty == Type::I64 => {
            Some(int)
        }
        // The address of a function is an offset from null.
        (Op::PTRTOINT, Op::PTR_ADD, &[base, offset]) if builder.bits(base) == Some(0) => {
            Some(builder.resize(offset, ty, Op::SEXT))
        }
        (Op::TRUNC, extend @ (Op::ZEXT | Op::SEXT), &[narrow]) => {
            Some(builder.resize(narrow, ty, extend))
        }
        _ => None,
    }
}

/// A splat of a constant, or a vector whose lanes are all put back where they came from.
fn fold_build(builder: &mut impl Fold, ty: Type, lanes: &[Value]) -> Option<Value> {
    let &first = lanes.first()?;
    if !ty.is_vector() {
        return Some(first);
    }
    if let Some(bits) = builder.bits(first) {
        return lanes.iter().all(|&lane| lane == first).then(|| builder.int(ty, bits));
    }
    let &source = builder.nodes()[first].args.first()?;
    let in_place = |(at, &lane): (u64, &Value)| {
        let node = &builder.nodes()[lane];
        node.op == Op::EXTRACT && node.args[0] == source && builder.bits(node.args[1]) == Some(at)
    };
    (builder.ty(source) == ty && (0..).zip(lanes).all(in_place)).then_some(source)
}

/// A lane that a `BUILD` or an `INSERT` put there. One out of range is poison, and becomes zero.
fn fold_extract(builder: &mut impl Fold, mut vector: Value, index: u64) -> Option<Value> {
    let ty = builder.ty(vector);
    if index >= u64::from(ty.lanes()) {
        return Some(builder.int(ty.element(), 0));
    }
    for _ in 0..MAX_INSERTIONS {
        let node = &builder.nodes()[vector];
        match (node.op, &node.args[..]) {
            _ if !ty.is_vector() => return Some(vector),
            (Op::CONST, _) => return Some(builder.int(ty.element(), node.imm.bits())),
            (Op::BUILD, lanes) => return Some(lanes[index as usize]),
            (Op::INSERT, &[_, lane, at]) if builder.bits(at)? == index => return Some(lane),
            (Op::INSERT, &[rest, ..]) => vector = rest,
            _ => break,
        }
    }
    None
}

/// A chain of insertions that sets every lane is a `BUILD`.
fn fold_insert(builder: &mut impl Fold, vector: Value, lane: Value, index: Value) -> Option<Value> {
    let ty = builder.ty(vector);
    if !ty.is_vector() {
        return Some(lane);
    }
    let index = builder.bits(index)?;
    if index >= u64::from(ty.lanes()) {
        return Some(vector);
    }
    let mut inserted = 1u32 << index;
    let mut rest = vector;
    // Lanes are spelled out only where that takes no extraction.
    for _ in 0..MAX_INSERTIONS {
        match (builder.nodes()[rest].op, &builder.nodes()[rest].args[..]) {
            (Op::CONST | Op::BUILD, _) => inserted = u32::MAX,
            (Op::INSERT, &[before, _, at]) => {
                inserted |= 1 << builder.bits(at)?;
                rest = before;
                continue;
            }
            _ => {}
        }
        break;
    }
    (inserted.trailing_ones() >= ty.lanes()).then(|| {
        let pick = |at| if u64::from(at) == index { lane } else { builder.short_lane(vector, at) };
        let lanes: Args = (0..ty.lanes()).map(pick).collect();
        builder.op(Op::BUILD, ty, &lanes)
    })
}
