//! How a function's SIMD groups map to the device's subgroups.

/// The lanes of a Metal SIMD group.
pub const WIDTH: u32 = 32;

/// Where the lanes of a SIMD group exchange values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Nowhere: the function has no SIMD operation, or only quad operations outside a kernel.
    #[default]
    Unused,
    /// In a subgroup of 32.
    Native,
    /// In a part of a wider subgroup.
    Clustered,
    /// In memory that the threadgroup shares.
    Emulated,
}

/// What was decided about a function's SIMD groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes {
    /// Where lanes exchange values.
    pub strategy: Strategy,
    /// The subgroup size that the pipeline must have.
    pub subgroup_size: Option<u32>,
    /// Whether every SIMD group is known to have all of its 32 threads.
    pub whole: bool,
}

impl Lanes {
    /// The value of `fact lanes.NAME` in rules. `None` for a name that has no meaning here.
    pub fn fact(&self, name: &str) -> Option<i64> {
        Some(match name {
            "native" => (self.strategy == Strategy::Native).into(),
            "clustered" => (self.strategy == Strategy::Clustered).into(),
            "emulated" => (self.strategy == Strategy::Emulated).into(),
            "subgroup_size" => self.subgroup_size.unwrap_or(WIDTH).into(),
            "whole" => self.whole.into(),
            _ => return None,
        })
    }
}
