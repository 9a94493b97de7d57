//! Floating-point functions and conversions.

use std::f64::consts::PI;

use super::{Call, State, Work, alone};
use crate::scalar::Scalar;

type Function = fn(f64, f64) -> f64;

/// The error that `fast_` sines may have near zero. It grows with the angle, which is reduced in `f32`.
const FAST_SINE_ERROR: f64 = 1.0 / 8192.0;
/// The error that `fast_` logarithms and tangents may have where their result is small.
const FAST_ABSOLUTE_ERROR: f64 = 1.0 / (1 << 21) as f64;

fn sinpi(x: f64) -> f64 {
    if x.fract() == 0.0 { 0f64.copysign(x) } else { (x % 2.0 * PI).sin() }
}

fn cospi(x: f64) -> f64 {
    if x.fract().abs() == 0.5 { 0.0 } else { (x % 2.0 * PI).cos() }
}

/// A function of one or two floats, and Metal's bound on its precise form in ulp of `f32`.
fn function(name: &str) -> Option<(Function, f64)> {
    Some(match name {
        "sqrt" => (|x, _| x.sqrt(), 0.0),
        "rsqrt" => (|x, _| x.sqrt().recip(), 0.0),
        "fmod" => (|x, y| x % y, 0.0),
        "exp" => (|x, _| x.exp(), 4.0),
        "exp2" => (|x, _| x.exp2(), 4.0),
        "exp10" => (|x, _| 10f64.powf(x), 4.0),
        "log" => (|x, _| x.ln(), 4.0),
        "log2" => (|x, _| x.log2(), 4.0),
        "log10" => (|x, _| x.log10(), 4.0),
        "sin" => (|x, _| x.sin(), 4.0),
        "cos" => (|x, _| x.cos(), 4.0),
        "tan" => (|x, _| x.tan(), 6.0),
        "sinpi" => (|x, _| sinpi(x), 4.0),
        "cospi" => (|x, _| cospi(x), 4.0),
        "tanpi" => (|x, _| sinpi(x) / cospi(x), 6.0),
        "asin" => (|x, _| x.asin(), 4.0),
        "acos" => (|x, _| x.acos(), 4.0),
        "atan" => (|x, _| x.atan(), 5.0),
        "atan2" => (f64::atan2, 6.0),
        "sinh" => (|x, _| x.sinh(), 4.0),
        "cosh" => (|x, _| x.cosh(), 4.0),
        "tanh" => (|x, _| x.tanh(), 5.0),
        "asinh" => (|x, _| x.asinh(), 4.0),
        "acosh" => (|x, _| x.acosh(), 4.0),
        "atanh" => (|x, _| x.atanh(), 5.0),
        "pow" => (f64::powf, 16.0),
        "powr" => (|x, y| (y * x.ln()).exp(), 16.0),
        _ => return None,
    })
}

/// The error of a `fast_` function's result.
fn fast_error(name: &str, x: f64, value: f64) -> f64 {
    let ulp = Scalar::Float.ulp(value);
    let sine = FAST_SINE_ERROR + 4.0 * Scalar::Float.ulp(x);
    match name {
        "sqrt" | "rsqrt" | "exp" | "exp2" if value == 0.0 => 0.0,
        "sqrt" | "rsqrt" => 3.0 * ulp,
        "exp" | "exp2" | "exp10" | "pow" | "powr" => (3.0 + 2.0 * value.abs().log2().abs()) * ulp,
        "sin" | "cos" | "sinpi" | "cospi" => sine,
        "tan" | "tanpi" => sine * (1.0 + value * value),
        _ => FAST_ABSOLUTE_ERROR + 5.0 * ulp,
    }
}

fn evaluate(
    state: &mut State,
    call: Call,
    name: &str,
    (compute, bound): (Function, f64),
    fast: bool,
) -> u64 {
    let x = call.float(0);
    let y = if call.signature.params.get(1).is_some_and(|(shape, _)| shape.scalar.is_float()) {
        call.float(1)
    } else {
        0.0
    };
    let value = compute(x, y);
    match fast {
        true if value.is_nan() => state.unspecified(),
        true => state.approximate(call.result(), value, fast_error(name, x, value)),
        false if value == 0.0 => call.result().encode(value),
        false => state.approximate(call.result(), value, bound * Scalar::Float.ulp(value)),
    }
}

/// `fmin` or `fmax`. Either zero may come of two zeros, and NaN is undefined in the fast forms.
fn choose(state: &mut State, pick: Function, a: f64, b: f64, fast: bool) -> f64 {
    state.inexact |= a == b && a.to_bits() != b.to_bits();
    if fast && (a.is_nan() || b.is_nan()) { state.junk.into() } else { pick(a, b) }
}

fn next_after(scalar: Scalar, from: u64, to: u64) -> u64 {
    let (x, y) = (scalar.decode(from), scalar.decode(to));
    match x.partial_cmp(&y) {
        None => scalar.encode(f64::NAN),
        Some(order) if order.is_eq() => to,
        Some(_) if x == 0.0 => scalar.encode(0f64.copysign(y)) | 1,
        Some(order) if order.is_lt() == (x > 0.0) => from + 1,
        Some(_) => from - 1,
    }
}

/// a * b + c, where the product may be rounded first.
fn multiply_add(state: &mut State, scalar: Scalar, a: f64, b: f64, c: f64) -> u64 {
    let product = a * b;
    let rounded = scalar.round(product);
    if rounded.is_infinite() && product.is_finite() && !matches!(state.noise, super::Noise::None) {
        return scalar.encode(rounded + c);
    }
    state.approximate(
        scalar,
        product + c,
        if rounded == product { 0.0 } else { scalar.ulp(product) / 2.0 },
    )
}

fn exact(compute: fn(Call) -> f64) -> Option<Work> {
    alone(move |state, call| Ok(state.computed(call.result(), compute(call))))
}

pub fn find(name: &str) -> Option<Work> {
    let fast = name.starts_with("fast_");
    let name = name.trim_start_matches("fast_").to_owned();
    if let Some(function) = function(&name) {
        return alone(move |state, call| Ok(evaluate(state, call, &name, function, fast)));
    }
    let clamp = move |state: &mut State, x, low, high| {
        let raised = choose(state, f64::max, x, low, fast);
        choose(state, f64::min, raised, high, fast)
    };
    match name.as_str() {
        "computed" => exact(|call| call.float(0)),
        "fabs" => alone(|_, call| Ok(call.bits(0) & !(1 << (call.result().bits() - 1)))),
        "floor" => exact(|call| call.float(0).floor()),
        "ceil" => exact(|call| call.float(0).ceil()),
        "trunc" => exact(|call| call.float(0).trunc()),
        "round" => exact(|call| call.float(0).round()),
        "rint" => exact(|call| call.float(0).round_ties_even()),
        "fma" => exact(|call| call.float(0) * call.float(1) + call.float(2)),
        "ldexp" => {
            exact(|call| call.float(0) * 2f64.powi(call.int(1, true).clamp(-500, 500) as i32))
        }
        "sign" => exact(|call| match call.float(0) {
            x if x.is_nan() => 0.0,
            x => f64::from(u8::from(x != 0.0)).copysign(x),
        }),
        "fract" => exact(|call| {
            let below_one = 1.0 - call.result().ulp(0.5);
            let rest = call.float(0) - call.float(0).floor();
            if rest > below_one { below_one } else { rest }
        }),
        "nextafter" => alone(|_, call| Ok(next_after(call.result(), call.bits(0), call.bits(1)))),
        "fmin" | "fmax" | "fmin3" | "fmax3" => {
            let pick: Function = if name.starts_with("fmin") { f64::min } else { f64::max };
            alone(move |state, call| {
                let others = (1..call.signature.params.len()).map(|operand| call.float(operand));
                let chosen = others.fold(call.float(0), |a, b| choose(state, pick, a, b, fast));
                Ok(state.computed(call.result(), chosen))
            })
        }
        "clamp" => alone(move |state, call| {
            Ok(call.result().encode(clamp(state, call.float(0), call.float(1), call.float(2))))
        }),
        "saturate" => alone(move |state, call| {
            Ok(call.result().encode(clamp(state, call.float(0), 0.0, 1.0)))
        }),
        "fmuladd" => alone(|state, call| {
            Ok(multiply_add(state, call.result(), call.float(0), call.float(1), call.float(2)))
        }),
        "mix" => alone(|state, call| {
            let span = call.result().round(call.float(1) - call.float(0));
            Ok(multiply_add(state, call.result(), span, call.float(2), call.float(0)))
        }),
        "dot" => alone(|state, call| {
            let products = (0..call.shape(0).lanes)
                .map(|lane| call.at(lane).float(0) * call.at(lane).float(1));
            Ok(sum(state, call.result(), products))
        }),
        "sincos" => {
            let (sine, cosine) = (function("sin")?, function("cos")?);
            alone(move |state, call| {
                let bits = evaluate(state, call, "cos", cosine, fast);
                let address = call.bits(1) + (call.lane * call.result().bytes()) as u64;
                state.memory.store(address, call.result(), bits)?;
                Ok(evaluate(state, call, "sin", sine, fast))
            })
        }
        // The result of arithmetic with fast-math flags, which a driver may fuse or approximate.
        "relaxed" => alone(|state, call| {
            Ok(match call.float(0) {
                value if !value.is_finite() => state.unspecified(),
                value => state.approximate(call.result(), value, 2.5 * call.result().ulp(value)),
            })
        }),
        _ => None,
    }
}

/// A sum in any order. Each addition rounds by at most half an ulp of the sum of the magnitudes, and
/// those errors mostly cancel. Each may also flush a subnormal.
pub fn sum(state: &mut State, scalar: Scalar, terms: impl Iterator<Item = f64>) -> u64 {
    let (mut total, mut size, mut flushed) = (-0.0, 0.0, 0.0);
    for term in terms {
        (total, size) = (total + term, size + term.abs());
        flushed += term.abs().min(f32::MIN_POSITIVE.into());
    }
    if size.is_finite() && scalar.round(size).is_infinite() {
        return state.unspecified();
    }
    state.inexact = true;
    state.approximate(
        scalar,
        total,
        if size == 0.0 { 0.0 } else { 2.0 * scalar.ulp(size) + flushed },
    )
}

/// An integer as an `f64` whose last bit is set if any was lost, so that it can be rounded again.
fn widen_to_odd(value: i128) -> f64 {
    let size = value.unsigned_abs();
    let cut = (128 - size.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let kept = size >> cut | u128::from(size.trailing_zeros() < cut);
    (kept << cut) as f64 * if value < 0 { -1.0 } else { 1.0 }
}

/// `to` and `from` are `f`, `s` or `u`.
pub fn convert(to: &str, from: &str) -> Option<Work> {
    let (to_signed, from_signed) = (to == "s", from == "s");
    alone(move |state, call| {
        let (result, source) = (call.result(), call.shape(0).scalar);
        let integer = || call.int(0, from_signed && source != Scalar::Int(1));
        Ok(match (result, source.is_float()) {
            (Scalar::Int(1), true) => (call.float(0) != 0.0).into(),
            (Scalar::Int(1), false) => (integer() != 0).into(),
            (Scalar::Int(bits), true) => {
                super::integer::saturate(call.float(0) as i128, bits.into(), to_signed) as u64
            }
            (Scalar::Int(_), false) => integer() as u64,
            (_, true) => state.computed(result, call.float(0)),
            (_, false) => result.encode(widen_to_odd(integer())),
        })
    })
}
