//! Opens the local device as the environment says.

use std::env;

use crate::error::Result;
use crate::run::{Device, Settings};
use crate::target::Target;

use super::settings::RulesAndTarget;

pub(super) const ENVIRONMENT: &str = "\
Environment:
  M2V_DEVICE         Part of the name of the device to use [default: a GPU, else lavapipe]
  M2V_VALIDATE       If set, turn the validation layers on and fail on what they report
  M2V_VULKAN_LOADER  The Vulkan loader to use in place of the system's";

pub(super) fn open() -> Result<Device> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    Device::open(&Settings {
        loader: variable("M2V_VULKAN_LOADER").map(Into::into),
        name: variable("M2V_DEVICE").map(|name| name.to_string_lossy().into_owned()),
        validate: variable("M2V_VALIDATE").is_some(),
    })
}

/// What a run may use: the device, limited by `--target`.
pub(super) fn target(device: &Device, settings: &RulesAndTarget) -> Result<Target> {
    match settings.target.as_deref() {
        None | Some("device") => Ok(device.target().clone()),
        Some(name) => Ok(super::settings::target(name)?.on(device.target())),
    }
}
