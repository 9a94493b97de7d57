//! Metal's functions, each with its reference and its bound.

use std::f64::consts::PI;

pub type Reference = fn(f64, f64) -> f64;

/// Half an ulp: the result is correctly rounded.
pub const ROUNDED: f64 = 0.5;

/// The name, the count of operands, Metal's bound in ulp, and the true value. `divide` is `fdiv`.
pub const PRECISE: [(&str, usize, f64, Reference); 28] = [
    ("divide", 2, ROUNDED, |x, y| x / y),
    ("sqrt", 1, ROUNDED, |x, _| x.sqrt()),
    ("rsqrt", 1, ROUNDED, |x, _| x.sqrt().recip()),
    ("fmod", 2, 0.0, |x, y| x % y),
    ("exp", 1, 4.0, |x, _| x.exp()),
    ("exp2", 1, 4.0, |x, _| x.exp2()),
    ("exp10", 1, 4.0, |x, _| 10f64.powf(x)),
    ("log", 1, 4.0, |x, _| x.ln()),
    ("log2", 1, 4.0, |x, _| x.log2()),
    ("log10", 1, 4.0, |x, _| x.log10()),
    ("pow", 2, 16.0, f64::powf),
    ("powr", 2, 16.0, |x, y| (y * x.ln()).exp()),
    ("sin", 1, 4.0, |x, _| x.sin()),
    ("cos", 1, 4.0, |x, _| x.cos()),
    ("tan", 1, 6.0, |x, _| x.tan()),
    ("sinpi", 1, 4.0, |x, _| sinpi(x)),
    ("cospi", 1, 4.0, |x, _| cospi(x)),
    ("tanpi", 1, 6.0, |x, _| sinpi(x) / cospi(x)),
    ("asin", 1, 4.0, |x, _| x.asin()),
    ("acos", 1, 4.0, |x, _| x.acos()),
    ("atan", 1, 5.0, |x, _| x.atan()),
    ("atan2", 2, 6.0, f64::atan2),
    ("sinh", 1, 4.0, |x, _| x.sinh()),
    ("cosh", 1, 4.0, |x, _| x.cosh()),
    ("tanh", 1, 5.0, |x, _| x.tanh()),
    ("asinh", 1, 4.0, |x, _| libm::asinh(x)),
    ("acosh", 1, 4.0, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    ("atanh", 1, 5.0, |x, _| libm::atanh(x)),
];

fn sinpi(x: f64) -> f64 {
    if x.fract() == 0.0 { 0f64.copysign(x) } else { (x % 2.0 * PI).sin() }
}

fn cospi(x: f64) -> f64 {
    if x.fract().abs() == 0.5 { 0.0 } else { (x % 2.0 * PI).cos() }
}

/// How the error of a `fast_` function is stated.
#[derive(Clone, Copy)]
pub enum Bound {
    Ulp(f64),
    /// The power of two that the absolute error stays under.
    Absolute(f64),
}

/// The name, the range of the operands, Metal's bound there, and the least that Vulkan promises.
/// Where either gives a formula in place of a bound, this is what that formula's parts allow.
pub const FAST: [(&str, [f32; 2], Bound, f64); 13] = [
    ("sqrt", [1e-3, 1e3], Bound::Ulp(4.5), 6.5),
    ("rsqrt", [1e-3, 1e3], Bound::Ulp(2.0), 2.0),
    ("exp", [-10.0, 10.0], Bound::Ulp(23.0), 23.0),
    ("exp2", [-10.0, 10.0], Bound::Ulp(23.0), 23.0),
    ("log", [0.5, 2.0], Bound::Absolute(-21.0), -21.0),
    ("log", [2.0, 1e3], Bound::Ulp(3.0), 3.0),
    ("log2", [0.5, 2.0], Bound::Absolute(-22.0), -21.0),
    ("log2", [2.0, 1e3], Bound::Ulp(2.0), 3.0),
    ("sin", [-PI as f32, PI as f32], Bound::Absolute(-13.0), -11.0),
    ("cos", [-PI as f32, PI as f32], Bound::Absolute(-13.0), -11.0),
    ("sinpi", [-1.0, 1.0], Bound::Absolute(-13.0), -11.0),
    ("cospi", [-1.0, 1.0], Bound::Absolute(-13.0), -11.0),
    ("atan", [-1e3, 1e3], Bound::Ulp(5.0), 5.0),
];
