//! What every step of the pass reads: its limit, its ops, and the target's and the options' say.

use super::view::Features;
use crate::context::Context;
use crate::error::{Limit, Result};
use crate::ir::Op;
use crate::options::Bounds;
use crate::rules::contract::Known;

/// Copies and pointers with several roots multiply the size of a function.
pub const VALUES: Limit = Limit { what: "values after pointers are removed", max: 1 << 21 };

/// What the rules, the target and the options mean for this pass.
pub struct Setting<'a> {
    pub cx: Context<'a>,
    pub ops: Ops,
    pub features: Features,
    /// Whether the shader checks each access itself.
    pub guard: bool,
    /// Whether it checks at least those to buffers.
    pub checks_buffers: bool,
}

impl<'a> Setting<'a> {
    pub fn new(cx: Context<'a>) -> Result<Setting<'a>> {
        let guard = cx.options.bounds == Bounds::Guard;
        let (features, checks_buffers) = (Features::of(cx.target), cx.target.checks_buffers());
        Ok(Setting { cx, ops: Ops::find(cx)?, features, guard, checks_buffers })
    }
}

/// The ops that this pass reads and writes. `rules/memory/ops.m2v` says what each means.
pub struct Ops {
    pub index: Op,
    pub space: Op,
    pub address: Op,
    pub coherent_load: Op,
    pub coherent_store: Op,
    /// The ops whose first operand is AIR's memory flags.
    pub fences: [Op; 3],
    pub base: Op,
    pub within: Op,
    pub covers: Op,
    pub load: Op,
    pub load_constant: Op,
    pub store: Op,
    pub store_bits: Op,
    pub element_of: Op,
    pub push: Op,
    pub is_null: Op,
    /// Those of `rules/prelude/handles.m2v`.
    pub typed: Op,
    pub handle_count: Op,
    pub handle_bits: Op,
}

impl Ops {
    fn find(cx: Context) -> Result<Ops> {
        Ok(Ops {
            index: cx.op(Known::MemoryIndex)?,
            address: cx.op(Known::MemoryAddress)?,
            space: cx.op(Known::MemorySpace)?,
            coherent_load: cx.op(Known::CoherentLoad)?,
            coherent_store: cx.op(Known::CoherentStore)?,
            fences: [cx.op(Known::Barrier)?, cx.op(Known::SimdBarrier)?, cx.op(Known::Fence)?],
            base: cx.op(Known::MemoryBase)?,
            within: cx.op(Known::MemoryWithin)?,
            covers: cx.op(Known::MemoryCovers)?,
            load: cx.op(Known::Load)?,
            load_constant: cx.op(Known::LoadConstant)?,
            store: cx.op(Known::Store)?,
            store_bits: cx.op(Known::StoreBits)?,
            element_of: cx.op(Known::At)?,
            push: cx.op(Known::Push)?,
            is_null: cx.op(Known::IsNullTexture)?,
            typed: cx.op(Known::HandleTyped)?,
            handle_count: cx.op(Known::HandleCount)?,
            handle_bits: cx.op(Known::HandleBits)?,
        })
    }
}
