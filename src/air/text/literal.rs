//! The bits of a number, in each of the spellings that LLVM has had.

use half::{bf16, f16};

use crate::ir::Type;

/// `None` if the text is no value of this scalar type.
pub fn bits(text: &str, ty: Type) -> Option<u64> {
    match ty {
        _ if ty.is_vector() => None,
        _ if ty.is_float() => float(text, ty),
        _ if ty.is_int() || ty.is_bool() => integer(text, ty),
        _ => None,
    }
}

fn hex(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok()
}

/// As in LLVM, a number that is too wide for its type loses its high bits.
fn integer(text: &str, ty: Type) -> Option<u64> {
    let value = match text.split_once("0x") {
        Some(("u", digits)) => hex(digits)?,
        // The highest bit that is set is the sign.
        Some(("s", digits)) => {
            let value = hex(digits)?;
            value.checked_ilog2().map_or(0, |sign| value | u64::MAX << sign)
        }
        Some(_) => return None,
        None => text.parse::<i128>().ok()? as u64,
    };
    Some(value & ty.mask())
}

fn fraction_bits(ty: Type) -> u32 {
    match ty {
        Type::BF16 => 7,
        Type::F16 => 10,
        Type::F32 => 23,
        _ => 52,
    }
}

fn float(text: &str, ty: Type) -> Option<u64> {
    let sign = u64::from(text.starts_with('-')) << (ty.bits() - 1);
    let magnitude = text.trim_start_matches(['+', '-']);
    let quiet = 1 << (fraction_bits(ty) - 1);
    let infinity = round(f64::INFINITY, ty);
    let payload = |rest: &str| hex(rest.strip_suffix(')')?).filter(|&payload| payload < quiet);
    let own_bits = |digits, own| hex(digits).filter(|&bits| ty == own && bits <= ty.mask());
    let bits = match magnitude.split_once("0x") {
        None if magnitude == "inf" => infinity,
        None if magnitude == "qnan" => infinity | quiet,
        // Going through a double would round twice.
        None if ty == Type::F32 => magnitude.parse::<f32>().ok()?.to_bits().into(),
        None => round(magnitude.parse().ok()?, ty),
        Some(("nan(", rest)) => infinity | quiet | payload(rest)?,
        Some(("snan(", rest)) => infinity | payload(rest)?,
        Some(("f", digits)) => own_bits(digits, ty)?,
        Some(("", digits)) => match digits.split_at_checked(1)? {
            ("H", digits) => own_bits(digits, Type::F16)?,
            ("R", digits) => own_bits(digits, Type::BF16)?,
            _ if digits.contains(['p', 'P']) => round(hexadecimal_float(digits)?, ty),
            _ => narrow(hex(digits)?, ty),
        },
        Some(_) => return None,
    };
    Some(sign | bits)
}

fn round(value: f64, ty: Type) -> u64 {
    match ty {
        Type::BF16 => bf16::from_f64(value).to_bits().into(),
        Type::F16 => f16::from_f64(value).to_bits().into(),
        Type::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// A value that is written as the bits of a double. A cast would make a signalling NaN quiet.
fn narrow(double: u64, ty: Type) -> u64 {
    let value = f64::from_bits(double);
    if !value.is_nan() {
        return round(value, ty);
    }
    let fraction = (double & ((1 << 52) - 1)) >> (52 - fraction_bits(ty));
    round(f64::INFINITY.copysign(value), ty) | fraction.max(1)
}

/// C's form, such as `1.8p+1` after the `0x`.
fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let scale =
        exponent.parse::<i32>().ok()?.checked_sub(i32::try_from(fraction.len() * 4).ok()?)?;
    Some(libm::scalbn(hex(&format!("{whole}{fraction}"))? as f64, scale))
}
