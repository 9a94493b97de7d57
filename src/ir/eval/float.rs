//! Float arithmetic on one lane, conversions and packing.
//!
//! Arithmetic is done in `f64`, which has enough bits that rounding the result again is exact.

use super::meaning::Packing;
use super::{Constant, FloatOp, float_bits, float_value, sign_extend};
use crate::ir::Type;

pub(super) fn apply(op: FloatOp, ty: Type, [a, b, c]: [f64; 3]) -> Option<f64> {
    let round = |value: f64| float_value(ty, float_bits(ty, value));
    let ordered = !(a.is_nan() || b.is_nan() || c.is_nan());
    let min = |a: f64, b: f64| if b < a || a.is_nan() { b } else { a };
    let max = |a: f64, b: f64| if a < b || a.is_nan() { b } else { a };
    Some(match op {
        FloatOp::Convert => a,
        FloatOp::Add => a + b,
        FloatOp::Sub => a - b,
        FloatOp::Mul => a * b,
        FloatOp::Div => a / b,
        FloatOp::Rem => libm::fmod(a, b),
        FloatOp::Fma if ty.bits() == 32 => libm::fmaf(a as f32, b as f32, c as f32).into(),
        FloatOp::Fma => libm::fma(a, b, c),
        FloatOp::Floor => libm::floor(a),
        FloatOp::Ceil => libm::ceil(a),
        FloatOp::Trunc => libm::trunc(a),
        FloatOp::RoundEven => libm::rint(a),
        FloatOp::Round => ((a - libm::trunc(a)).abs() != 0.5).then(|| libm::round(a))?,
        FloatOp::Fract => a - libm::floor(a),
        FloatOp::Sign => ordered.then(|| if a == 0.0 { 0.0 } else { 1f64.copysign(a) })?,
        FloatOp::Min => ordered.then(|| min(a, b))?,
        FloatOp::Max => ordered.then(|| max(a, b))?,
        FloatOp::Clamp => (ordered && b <= c).then(|| min(max(a, b), c))?,
        FloatOp::NumberMin => min(a, b),
        FloatOp::NumberMax => max(a, b),
        FloatOp::NumberClamp if b > c => return None,
        FloatOp::NumberClamp => min(max(a, b), c),
        FloatOp::Mix => round(a * round(1.0 - c)) + round(b * c),
        FloatOp::Step => f64::from(u8::from(b >= a || !ordered)),
        FloatOp::Sqrt if a < 0.0 => return None,
        FloatOp::Sqrt => libm::sqrt(a),
        FloatOp::InverseSqrt | FloatOp::Log | FloatOp::Log2 if a <= 0.0 => return None,
        FloatOp::InverseSqrt => 1.0 / libm::sqrt(a),
        FloatOp::Log => libm::log(a),
        FloatOp::Log2 => libm::log2(a),
        FloatOp::Exp => libm::exp(a),
        FloatOp::Exp2 => libm::exp2(a),
        FloatOp::Pow if a < 0.0 || a == 0.0 && b <= 0.0 => return None,
        FloatOp::Pow => libm::pow(a, b),
        FloatOp::Sin => libm::sin(a),
        FloatOp::Cos => libm::cos(a),
        FloatOp::Tan => libm::tan(a),
        FloatOp::Asin => (a.abs() <= 1.0).then(|| libm::asin(a))?,
        FloatOp::Acos => (a.abs() <= 1.0).then(|| libm::acos(a))?,
        FloatOp::Atan => libm::atan(a),
        FloatOp::Atan2 => (a != 0.0 || b != 0.0).then(|| libm::atan2(a, b))?,
        FloatOp::Sinh => libm::sinh(a),
        FloatOp::Cosh => libm::cosh(a),
        FloatOp::Tanh => libm::tanh(a),
        FloatOp::Asinh => libm::asinh(a),
        FloatOp::Acosh => (a >= 1.0).then(|| libm::acosh(a))?,
        FloatOp::Atanh => (a.abs() < 1.0).then(|| libm::atanh(a))?,
    })
}

pub(super) fn dot(a: &Constant, b: &Constant) -> Constant {
    let ty = a.ty.element();
    let round = |value: f64| float_value(ty, float_bits(ty, value));
    let products =
        a.bits().zip(b.bits()).map(|(a, b)| round(float_value(ty, a) * float_value(ty, b)));
    Constant::splat(ty, float_bits(ty, products.fold(-0.0, |sum, product| round(sum + product))))
}

/// Toward zero; undefined where the integer cannot hold the result.
pub(super) fn to_int(value: f64, ty: Type, signed: bool) -> Option<u64> {
    let whole = (!value.is_nan()).then_some(value as i128)?;
    let range =
        if signed { -1 << (ty.bits() - 1)..1 << (ty.bits() - 1) } else { 0..1 << ty.bits() };
    range.contains(&whole).then_some(whole as u64)
}

pub(super) fn from_int(value: i128, ty: Type) -> u64 {
    if ty.bits() == 64 {
        return (value as f64).to_bits();
    }
    // Bits that an f64 cannot hold are kept as one sticky bit, so that rounding happens once.
    let magnitude = value.unsigned_abs();
    let low = if magnitude >> 53 == 0 { 0 } else { magnitude & 0x7ff };
    let sticky = ((magnitude - low) | u128::from(low != 0) << 11) as f64;
    float_bits(ty, if value < 0 { -sticky } else { sticky })
}

pub(super) fn pack(format: Packing, vector: &Constant) -> Option<Constant> {
    let field = Type::int(32 / vector.ty.lanes() as u16);
    let mut word = 0;
    for (lane, bits) in (0..).zip(vector.bits()) {
        let value = float_value(vector.ty, bits) as f32;
        let scaled =
            |low: f32, scale: u64| libm::rintf(value.clamp(low, 1.0) * scale as f32) as i64 as u64;
        let bits = match format {
            Packing::Half => float_bits(Type::F16, value.into()),
            _ if value.is_nan() => return None,
            Packing::Unorm => scaled(0.0, field.mask()),
            Packing::Snorm => scaled(-1.0, field.mask() >> 1),
        };
        word |= (bits & field.mask()) << (lane * field.bits());
    }
    Some(Constant::splat(Type::I32, word))
}

pub(super) fn unpack(format: Packing, ty: Type, word: u64) -> Option<Constant> {
    let field = Type::int(32 / ty.lanes() as u16);
    let lanes = (0..ty.lanes()).map(|lane| word >> (lane * field.bits()) & field.mask());
    let value = |bits: u64| match format {
        Packing::Half => float_value(Type::F16, bits),
        Packing::Unorm => bits as f64 / field.mask() as f64,
        Packing::Snorm => (sign_extend(field, bits) as f64 / (field.mask() >> 1) as f64).max(-1.0),
    };
    Constant::collect(ty, lanes.map(|bits| Some(float_bits(ty, value(bits)))))
}
