//! The types of single numbers, and their arithmetic on bit patterns.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

/// The type of a number in memory or in one lane. A pointer is a 64-bit integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    Int(u8),
    Half,
    Bfloat,
    Float,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Int(bits) => bits.into(),
            Scalar::Half | Scalar::Bfloat => 16,
            Scalar::Float => 32,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Scalar::Int(_))
    }

    /// The value of a pattern as a signed integer.
    pub fn signed(self, bits: u64) -> i64 {
        let spare = 64 - self.bits();
        (bits << spare) as i64 >> spare
    }

    /// The value of a pattern, exactly for floats.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Scalar::Int(_) => self.signed(bits) as f64,
            Scalar::Half => f16::from_bits(bits as u16).to_f64(),
            Scalar::Bfloat => bf16::from_bits(bits as u16).to_f32().into(),
            Scalar::Float => f32::from_bits(bits as u32).into(),
        }
    }

    /// The pattern nearest to a value, with ties to even.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Scalar::Int(_) => value as i64 as u64,
            Scalar::Half => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Scalar::Bfloat => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Scalar::Float => (value as f32).to_bits().into(),
        }
    }

    /// The nearest value of this type.
    pub fn round(self, value: f64) -> f64 {
        self.decode(self.encode(value))
    }

    /// The least positive normal number.
    pub fn least_normal(self) -> f64 {
        if self == Scalar::Half { f16::MIN_POSITIVE.to_f64() } else { f32::MIN_POSITIVE.into() }
    }

    /// The distance between neighbouring floats at this magnitude.
    pub fn ulp(self, value: f64) -> f64 {
        let epsilon = match self {
            Scalar::Int(_) => return 1.0,
            Scalar::Half => f16::EPSILON.to_f64(),
            Scalar::Bfloat => bf16::EPSILON.to_f64(),
            Scalar::Float => f32::EPSILON.into(),
        };
        let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        binade.max(self.least_normal()) * epsilon
    }

    /// The little-endian pattern at the start of `bytes`.
    pub fn read(self, bytes: &[u8]) -> u64 {
        let mut word = [0; 8];
        word[..self.bytes()].copy_from_slice(&bytes[..self.bytes()]);
        u64::from_le_bytes(word)
    }

    pub fn write(self, bytes: &mut [u8], bits: u64) {
        bytes[..self.bytes()].copy_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }
}

/// An `f32` whose last bit is set if any was lost, so that rounding it again is as good as rounding once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let overshot = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(overshot)) | 1)
}
