//! Makes one flat function of an entry point and all that it calls.

mod constants;

pub use constants::Constants;
