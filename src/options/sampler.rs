//! The state of a sampler that a host binds, by Metal's names.

use serde::Deserialize;

/// How texels are combined within a level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

/// How levels are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MipFilter {
    #[default]
    #[serde(alias = "not_mipmapped")]
    None,
    Nearest,
    Linear,
}

/// What lies outside a texture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum AddressMode {
    ClampToZero,
    #[default]
    ClampToEdge,
    Repeat,
    #[serde(alias = "mirror_repeat")]
    MirroredRepeat,
    #[serde(alias = "clamp_to_border_color")]
    ClampToBorder,
}

/// The colour outside a texture, for [`AddressMode::ClampToBorder`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum BorderColor {
    #[default]
    TransparentBlack,
    OpaqueBlack,
    OpaqueWhite,
}

/// How a reference is compared with a stored value. The numbers are those of `VkCompareOp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum CompareFunction {
    Never,
    Less,
    Equal,
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}

/// What a bound sampler does, for rules that do its work in the shader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct SamplerDescriptor {
    pub filter: Filter,
    pub mip: MipFilter,
    pub address: AddressMode,
    pub border: BorderColor,
    pub compare: Option<CompareFunction>,
}
