//! Containers, bitcode and `.ll` text to IR, and metadata to an entry's interface.

mod interface;

pub use interface::{Access, Argument, Entry, FunctionConstant, Member, Number, Stage};
