//! `.m2v` files to checked rewrite templates.

pub mod program;

pub use program::Program;
