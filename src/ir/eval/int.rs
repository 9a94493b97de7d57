//! Integer and boolean arithmetic on one lane.

use super::{IntOp, sign_extend};
use crate::ir::Type;

/// The result, whose bits above the type's width the caller drops.
pub(super) fn apply(op: IntOp, ty: Type, [a, b, c, d]: [u64; 4]) -> Option<u64> {
    let width = u64::from(ty.bits());
    let [x, y, z] = [a, b, c].map(|bits| sign_extend(ty, bits));
    let shift = (b < width).then_some(b);
    let divisible = y != 0 && !(y == -1 && a == 1 << (width - 1));
    let ones = |count: u64| u64::MAX.checked_shr(64 - count as u32).unwrap_or(0);
    let field =
        |offset: u64, count: u64| (offset.saturating_add(count) <= width).then(|| offset.min(63));
    let highest = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
    Some(match op {
        IntOp::Add => a.wrapping_add(b),
        IntOp::Sub => a.wrapping_sub(b),
        IntOp::Mul => a.wrapping_mul(b),
        IntOp::Negate => a.wrapping_neg(),
        IntOp::UDiv => a.checked_div(b)?,
        IntOp::URem => a.checked_rem(b)?,
        IntOp::SDiv => divisible.then(|| x / y)? as u64,
        IntOp::SRem => divisible.then(|| x % y)? as u64,
        IntOp::NaturalRem => (x >= 0 && y > 0).then(|| a % b)?,
        IntOp::Shl => a << shift?,
        IntOp::LShr => a >> shift?,
        IntOp::AShr => (x >> shift?) as u64,
        IntOp::And => a & b,
        IntOp::Or => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Not => !a,
        IntOp::Abs => x.unsigned_abs(),
        IntOp::Sign => x.signum() as u64,
        IntOp::UMin => a.min(b),
        IntOp::UMax => a.max(b),
        IntOp::SMin => x.min(y) as u64,
        IntOp::SMax => x.max(y) as u64,
        IntOp::UClamp => (b <= c).then(|| a.clamp(b, c))?,
        IntOp::SClamp => (y <= z).then(|| x.clamp(y, z))? as u64,
        IntOp::BitCount => a.count_ones().into(),
        IntOp::BitReverse => a.reverse_bits() >> (64 - width),
        IntOp::LowestBit if a == 0 => u64::MAX,
        IntOp::LowestBit => a.trailing_zeros().into(),
        IntOp::HighestBit => highest(a),
        IntOp::HighestSignedBit => highest(if x < 0 { !x } else { x } as u64),
        IntOp::UExtract => a >> field(b, c)? & ones(c),
        IntOp::SExtract => match a >> field(b, c)? & ones(c) {
            _ if c == 0 => 0,
            bits => sign_extend(Type::int(c as u16), bits) as u64,
        },
        IntOp::InsertField => {
            let offset = field(c, d)?;
            a & !(ones(d) << offset) | (b & ones(d)) << offset
        }
        IntOp::Carry => ((u128::from(a) + u128::from(b)) >> width) as u64,
        IntOp::Borrow => (a < b).into(),
        IntOp::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        IntOp::SMulHigh => ((i128::from(x) * i128::from(y)) >> width) as u64,
    })
}
