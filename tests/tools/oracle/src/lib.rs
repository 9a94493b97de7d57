//! An independent check of m2v. [`reference`] runs a kernel's original AIR on the CPU, [`search`]
//! finds a launch of it that is worth comparing, and [`device`] holds the translation to that.
//! [`program`] writes kernels with the shapes that real ones seldom have. See `docs/oracle.md`.

pub mod device;
pub mod expectation;
pub mod launch;
pub mod program;
pub mod record;
#[cfg(feature = "reference")]
pub mod reference;
pub mod scalar;
#[cfg(feature = "reference")]
pub mod search;
