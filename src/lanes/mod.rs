//! SIMD groups of 32 lanes on any device, and barriers that every thread reaches.

mod strategy;

pub use strategy::{Lanes, Strategy};
