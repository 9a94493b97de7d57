//! What pure ops compute, for constant folding and for checking rules.
//!
//! Evaluation gives `None` where the op's own specification leaves the result undefined, and uses
//! no floating-point library of the host, so results are the same everywhere.

mod constant;
mod float;
mod int;
mod meaning;

pub use constant::{Constant, float_bits, float_value, sign_extend};
pub use meaning::{FloatOp, IntOp, Meaning, Order, Packing};

use super::{Op, Type};

/// Evaluates one of LLVM's ops.
pub fn core(op: Op, result: Type, args: &[Constant]) -> Option<Constant> {
    Meaning::of_core(op)?.apply(result, args)
}

/// A short cut for [`core()`] on two scalar integers of type `ty`, which is most of what unrolling folds.
/// `None` leaves the question open.
#[inline]
pub fn on_integers(op: Op, ty: Type, a: u64, b: u64) -> Option<u64> {
    match Meaning::of_core(op).filter(|_| ty.is_int() && !ty.is_vector() && ty.bits() <= 64)? {
        Meaning::Int(op) => int::apply(op, ty, [a, b, 0, 0]),
        Meaning::Unsigned(order) => Some(order.holds(Some(a.cmp(&b))).into()),
        Meaning::Signed(order) => {
            Some(order.holds(Some(sign_extend(ty, a).cmp(&sign_extend(ty, b)))).into())
        }
        _ => None,
    }
}

impl Meaning {
    /// The result of type `ty` for these operands.
    pub fn apply(self, ty: Type, args: &[Constant]) -> Option<Constant> {
        let first = args.first()?;
        if !Constant::can_hold(ty) || args.iter().any(|arg| arg.ty.is_pointer()) {
            return None;
        }
        let index = |at: usize| {
            let index = args.get(at)?.lanes[0];
            (index < u64::from(first.ty.lanes())).then_some(index as usize)
        };
        match self {
            Meaning::Bitcast => first.reinterpret(ty),
            Meaning::Build => Constant::collect(ty, args.iter().flat_map(Constant::bits).map(Some)),
            Meaning::Extract => Some(Constant::splat(ty, first.lanes[index(1)?])),
            Meaning::Insert => {
                let mut whole = *first;
                whole.lanes[index(2)?] = args[1].lanes[0];
                Some(whole)
            }
            Meaning::InsertReversed => {
                Meaning::Insert.apply(ty, &[*args.get(1)?, *first, *args.get(2)?])
            }
            Meaning::Shuffle => {
                let pool: Vec<u64> = first.bits().chain(args.get(1)?.bits()).collect();
                Constant::collect(
                    ty,
                    args[2..].iter().map(|at| pool.get(at.lanes[0] as usize).copied()),
                )
            }
            Meaning::All => Some(Constant::splat(ty, first.bits().all(|bit| bit != 0).into())),
            Meaning::Any => Some(Constant::splat(ty, first.bits().any(|bit| bit != 0).into())),
            Meaning::Dot => Some(float::dot(first, args.get(1)?)),
            Meaning::Pack(format) => float::pack(format, first),
            Meaning::Unpack(format) => float::unpack(format, ty, first.lanes[0]),
            _ => Constant::collect(
                ty,
                (0..ty.lanes() as usize).map(|lane| self.apply_to_lane(ty, args, lane)),
            ),
        }
    }

    fn apply_to_lane(self, ty: Type, args: &[Constant], lane: usize) -> Option<u64> {
        let from = args[0].ty;
        let bits = |at: usize| args.get(at).map(|arg| arg.lane(lane));
        let float = |at: usize| args.get(at).map_or(0.0, |arg| float_value(arg.ty, arg.lane(lane)));
        let a = bits(0)?;
        Some(match self {
            Meaning::Copy | Meaning::Resize => a,
            Meaning::SignExtend => sign_extend(from, a) as u64,
            Meaning::Select => bits(if a != 0 { 1 } else { 2 })?,
            Meaning::Int(op) => int::apply(op, from, [0, 1, 2, 3].map(|at| bits(at).unwrap_or(0)))?,
            Meaning::Unsigned(order) => order.holds(Some(a.cmp(&bits(1)?))).into(),
            Meaning::Signed(order) => {
                order.holds(Some(sign_extend(from, a).cmp(&sign_extend(from, bits(1)?)))).into()
            }
            Meaning::Compare(order) => order.holds(float(0).partial_cmp(&float(1))).into(),
            Meaning::IsNan => float(0).is_nan().into(),
            Meaning::IsInf => float(0).is_infinite().into(),
            Meaning::Negate => a ^ 1 << (from.bits() - 1),
            Meaning::Magnitude => a & from.mask() >> 1,
            Meaning::Float(op) => float_bits(ty, float::apply(op, ty, [0, 1, 2].map(float))?),
            Meaning::Ldexp => {
                let exponent = sign_extend(args.get(1)?.ty, bits(1)?);
                (-126..=128)
                    .contains(&exponent)
                    .then(|| float_bits(ty, libm::ldexp(float(0), exponent as i32)))?
            }
            Meaning::FloatToInt { signed } => float::to_int(float(0), ty, signed)?,
            Meaning::IntToFloat { signed } => {
                float::from_int(if signed { sign_extend(from, a).into() } else { a.into() }, ty)
            }
            _ => return None,
        })
    }
}
