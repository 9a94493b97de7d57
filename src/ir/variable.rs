//! The variables of a shader: everything that code reaches through [`Op::VARIABLE`](super::Op).
//!
//! `abi` adds those of the interface, `memory` adds arrays, and `emit` declares the ones still used.

use super::Type;

/// A resource, a stage variable or an array.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Variable {
    Array(Array),
}

/// Memory that the shader owns.
#[derive(Clone, Debug)]
pub struct Array {
    /// Who shares it.
    pub storage: Storage,
    /// The type of its elements, which the target has natively.
    pub element: Type,
    /// How many elements it has.
    pub length: Length,
    /// The bits of each lane of each element, for a table. Empty if the array starts undefined.
    pub contents: Vec<u64>,
}

/// Who shares an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Storage {
    Private,
    Workgroup,
}

/// The length of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// This many elements.
    Fixed(u32),
    /// Set by the host, for `[[threadgroup(n)]]` with this `n`.
    Slot(u32),
}

impl Variable {
    /// The value of `fact resource.NAME(x)` in rules. `None` for a name that has no meaning here.
    pub fn fact(&self, name: &str) -> Option<i64> {
        let Variable::Array(array) = self;
        match name {
            "workgroup" => Some((array.storage == Storage::Workgroup).into()),
            _ => None,
        }
    }
}
