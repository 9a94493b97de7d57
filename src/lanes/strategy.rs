//! How a function's SIMD groups map to the device's subgroups.

use super::ops::Usage;
use crate::air::Stage;
use crate::context::Context;
use crate::target::{SubgroupOperation, SubgroupStage, Subgroups};

/// The lanes of a Metal SIMD group.
pub const WIDTH: u32 = 32;

/// Where the lanes of a SIMD group exchange values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Nowhere. Outside a kernel, rules then lower quad operations and refuse wider ones.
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
    /// Under emulation, the size of the device's subgroups, if they are full and can shuffle.
    pub piece: Option<u32>,
    /// Whether every SIMD group is known to have all of its 32 threads.
    pub whole: bool,
    /// The words that each thread has in the scratch buffer, if there is one.
    pub scratch_rows: u32,
}

impl Lanes {
    pub(super) fn choose(usage: &Usage, stage: Stage, cx: Context<'_>) -> Lanes {
        let (wanted, stage, fallback) = match stage {
            Stage::Kernel => (usage.simd, SubgroupStage::Compute, Strategy::Emulated),
            Stage::Vertex => (usage.wide, SubgroupStage::Vertex, Strategy::Unused),
            _ => (usage.wide, SubgroupStage::Fragment, Strategy::Unused),
        };
        let subgroup_size = usable_size(&cx.target.subgroups, stage).filter(|_| wanted);
        let strategy = match subgroup_size {
            Some(WIDTH) => Strategy::Native,
            Some(_) => Strategy::Clustered,
            None if wanted => fallback,
            None => Strategy::Unused,
        };
        let whole = fixed_threads(cx).is_some_and(|threads| threads % WIDTH == 0);
        let piece = piece_size(cx).filter(|_| strategy == Strategy::Emulated);
        Lanes { strategy, subgroup_size, piece, whole, scratch_rows: 0 }
    }

    /// The value of `fact lanes.NAME` in rules. `None` for a name that has no meaning here.
    pub fn fact(&self, name: &str) -> Option<i64> {
        Some(match name {
            "native" => (self.strategy == Strategy::Native).into(),
            "clustered" => (self.strategy == Strategy::Clustered).into(),
            "emulated" => (self.strategy == Strategy::Emulated).into(),
            "subgroup_size" => self.subgroup_size.or(self.piece).unwrap_or(0).into(),
            "whole" => self.whole.into(),
            "scratch_rows" => self.scratch_rows.into(),
            _ => return None,
        })
    }
}

/// The threads of a threadgroup, if its size is baked in.
pub fn fixed_threads(cx: Context<'_>) -> Option<u32> {
    cx.options.threadgroup_size.map(|size| size.into_iter().fold(1, u32::saturating_mul))
}

/// The size of a narrow subgroup. Vulkan fills those only if the threadgroup's x is a multiple of it.
fn piece_size(cx: Context<'_>) -> Option<u32> {
    let (subgroups, [x, ..]) = (&cx.target.subgroups, cx.options.threadgroup_size?);
    let shuffles = subgroups.supports(SubgroupOperation::Shuffle, SubgroupStage::Compute);
    subgroups.known_size().filter(|&size| shuffles && matches!(size, 4 | 8 | 16) && x % size == 0)
}

/// The smallest subgroup that holds whole SIMD groups and has the operations that the rules use.
fn usable_size(subgroups: &Subgroups, stage: SubgroupStage) -> Option<u32> {
    use SubgroupOperation::{Arithmetic, Ballot, Basic, Clustered, Shuffle};
    let has = |operation| subgroups.supports(operation, stage);
    let size = [WIDTH, 2 * WIDTH, 4 * WIDTH]
        .into_iter()
        .find(|&size| subgroups.known_size() == Some(size) || subgroups.can_require(size, stage))?;
    let enough = [Basic, Arithmetic, Ballot, Shuffle].into_iter().all(has);
    (enough && (size == WIDTH || has(Clustered))).then_some(size)
}
