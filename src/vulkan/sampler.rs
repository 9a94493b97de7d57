//! Metal's sampler states as Vulkan's.

use ash::vk;

use super::Adapter;
use super::features::Description;
use crate::error::Result;
use crate::reflection::{
    AddressMode, BorderColor, Compare, Filter, MipFilter, Reduction, SamplerState, SamplerUse,
};

/// With nearest mips, this largest LOD reads level 0 and still tells minifying from magnifying.
const LEVEL_ZERO_ONLY: f32 = 0.25;

/// What to create a `VkSampler` from.
#[derive(Clone, Debug)]
pub struct Sampler {
    info: vk::SamplerCreateInfo<'static>,
    reduction: Option<vk::SamplerReductionModeCreateInfo<'static>>,
}

impl Sampler {
    /// The sampler for a binding that is `used` so. `state` is that of the Metal sampler in its
    /// slot, or [`SamplerUse::state`] for a constexpr one.
    ///
    /// Anisotropy needs the feature `samplerAnisotropy`, and a minimum or a maximum
    /// `samplerFilterMinmax`. A reflection asks for them only on behalf of its constexpr samplers.
    pub fn new(state: &SamplerState, used: &SamplerUse, adapter: &Adapter) -> Result<Sampler> {
        Sampler::within(state, used, &adapter.0)
    }

    pub(crate) fn within(
        state: &SamplerState,
        used: &SamplerUse,
        device: &Description,
    ) -> Result<Sampler> {
        let filter = |filter| match filter {
            Filter::Nearest => Ok(vk::Filter::NEAREST),
            Filter::Linear => Ok(vk::Filter::LINEAR),
            Filter::Bicubic => device.lacks("bicubic filtering"),
        };
        let (mip, max_lod) = match state.mip_filter {
            MipFilter::None => (vk::SamplerMipmapMode::NEAREST, LEVEL_ZERO_ONLY),
            MipFilter::Nearest => (vk::SamplerMipmapMode::NEAREST, state.max_lod),
            MipFilter::Linear => (vk::SamplerMipmapMode::LINEAR, state.max_lod),
        };
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(filter(state.mag_filter)?)
            .min_filter(filter(state.min_filter)?)
            .mipmap_mode(mip)
            .address_mode_u(address_mode(state.address[0]))
            .address_mode_v(address_mode(state.address[1]))
            .address_mode_w(address_mode(state.address[2]))
            .anisotropy_enable(state.max_anisotropy > 1)
            .max_anisotropy((state.max_anisotropy as f32).min(device.limits.max_sampler_anisotropy))
            .compare_enable(used.compare)
            .compare_op(compare_op(state.compare))
            .min_lod(state.min_lod.min(max_lod))
            .max_lod(max_lod)
            .border_color(border_color(state, used.integer));
        let mode = vk::SamplerReductionMode::from_raw(state.reduction as i32);
        let reduction = vk::SamplerReductionModeCreateInfo::default().reduction_mode(mode);
        let reduces = state.reduction != Reduction::WeightedAverage && !used.compare;
        Ok(Sampler { info, reduction: reduces.then_some(reduction) })
    }

    /// The description for `vkCreateSampler`.
    pub fn info(&mut self) -> vk::SamplerCreateInfo<'_> {
        match &mut self.reduction {
            Some(reduction) => self.info.push_next(reduction),
            None => self.info,
        }
    }
}

/// Metal's border has the type of whichever texture is sampled. Vulkan's must be told.
fn border_color(state: &SamplerState, integer: bool) -> vk::BorderColor {
    use vk::BorderColor as Color;
    let bordered = state.address.contains(&AddressMode::ClampToBorder);
    let [of_floats, of_integers] = match state.border_color {
        BorderColor::OpaqueBlack if bordered => {
            [Color::FLOAT_OPAQUE_BLACK, Color::INT_OPAQUE_BLACK]
        }
        BorderColor::OpaqueWhite if bordered => {
            [Color::FLOAT_OPAQUE_WHITE, Color::INT_OPAQUE_WHITE]
        }
        _ => [Color::FLOAT_TRANSPARENT_BLACK, Color::INT_TRANSPARENT_BLACK],
    };
    if integer { of_integers } else { of_floats }
}

/// The features that a sampler in this state needs.
#[cfg(feature = "run")]
pub fn features(state: &SamplerState) -> impl Iterator<Item = String> + use<> {
    let anisotropy = (state.max_anisotropy > 1).then_some("samplerAnisotropy");
    let reduction =
        (state.reduction != Reduction::WeightedAverage).then_some("samplerFilterMinmax");
    anisotropy.into_iter().chain(reduction).map(str::to_owned)
}

pub fn compare_op(compare: Compare) -> vk::CompareOp {
    match compare {
        Compare::None | Compare::Never => vk::CompareOp::NEVER,
        Compare::Less => vk::CompareOp::LESS,
        Compare::LessEqual => vk::CompareOp::LESS_OR_EQUAL,
        Compare::Greater => vk::CompareOp::GREATER,
        Compare::GreaterEqual => vk::CompareOp::GREATER_OR_EQUAL,
        Compare::Equal => vk::CompareOp::EQUAL,
        Compare::NotEqual => vk::CompareOp::NOT_EQUAL,
        Compare::Always => vk::CompareOp::ALWAYS,
    }
}

fn address_mode(mode: AddressMode) -> vk::SamplerAddressMode {
    use vk::SamplerAddressMode as Mode;
    match mode {
        AddressMode::ClampToZero | AddressMode::ClampToBorder => Mode::CLAMP_TO_BORDER,
        AddressMode::ClampToEdge => Mode::CLAMP_TO_EDGE,
        AddressMode::Repeat => Mode::REPEAT,
        AddressMode::MirroredRepeat => Mode::MIRRORED_REPEAT,
    }
}
