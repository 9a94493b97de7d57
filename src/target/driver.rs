//! Who made a device and its driver, and the faults that the driver is known for.

use serde::{Deserialize, Serialize};

use super::Target;
use crate::error::{Error, ErrorCode, Result};

/// After a loop, a lane that left it early sees values that later rounds computed for it.
pub(crate) const STALE_LOOP_VALUES: &str = "stale_loop_values";

/// The quirks that a target has by its driver's name alone.
const KNOWN_QUIRKS: [(&str, &str); 7] = [
    ("google_swiftshader", STALE_LOOP_VALUES),
    ("google_swiftshader", "unsigned_rounds_twice"),
    ("google_swiftshader", "coarse_sine"),
    ("mesa_llvmpipe", "branch_per_lane"),
    ("mesa_llvmpipe", "slow_narrow_loads"),
    ("mesa_llvmpipe", "exact_division"),
    ("mesa_llvmpipe", "opaque_compiles_twice"),
];

/// The names for the numbers of one kind.
pub(super) struct Names {
    kind: &'static str,
    known: &'static [(u32, &'static str)],
}

/// The values of `vendorID`.
pub(super) const VENDORS: Names = Names {
    kind: "vendor",
    known: &[
        (0x1002, "amd"),
        (0x1010, "imagination"),
        (0x106b, "apple"),
        (0x10de, "nvidia"),
        (0x13b5, "arm"),
        (0x1414, "microsoft"),
        (0x144d, "samsung"),
        (0x14e4, "broadcom"),
        (0x1ae0, "google"),
        (0x5143, "qualcomm"),
        (0x8086, "intel"),
        (0x10005, "mesa"),
    ],
};

/// The values of `VkDriverId`, each by its name after `VK_DRIVER_ID_`.
pub(super) const DRIVERS: Names = Names {
    kind: "driver",
    known: &[
        (1, "amd_proprietary"),
        (2, "amd_open_source"),
        (3, "mesa_radv"),
        (4, "nvidia_proprietary"),
        (5, "intel_proprietary_windows"),
        (6, "intel_open_source_mesa"),
        (7, "imagination_proprietary"),
        (8, "qualcomm_proprietary"),
        (9, "arm_proprietary"),
        (10, "google_swiftshader"),
        (12, "broadcom_proprietary"),
        (13, "mesa_llvmpipe"),
        (14, "moltenvk"),
        (17, "verisilicon_proprietary"),
        (18, "mesa_turnip"),
        (19, "mesa_v3dv"),
        (20, "mesa_panvk"),
        (21, "samsung_proprietary"),
        (22, "mesa_venus"),
        (23, "mesa_dozen"),
        (24, "mesa_nvk"),
        (25, "imagination_open_source_mesa"),
        (26, "mesa_honeykrisp"),
        (28, "mesa_kosmickrisp"),
        (29, "mesa_gfxstream"),
    ],
};

/// A vendor or a driver in a target file.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a name or a number")]
pub(super) enum Named {
    Name(String),
    Number(u32),
}

impl Names {
    pub fn number(&self, name: &str) -> Option<u32> {
        self.known.iter().find(|(_, known)| *known == name).map(|&(number, _)| number)
    }

    fn name(&self, number: u32) -> Option<&'static str> {
        self.known.iter().find(|(known, _)| *known == number).map(|&(_, name)| name)
    }

    pub fn read(&self, named: Option<Named>) -> Result<u32> {
        match named {
            None => Ok(0),
            Some(Named::Number(number)) => Ok(number),
            Some(Named::Name(name)) => self.number(&name).ok_or_else(|| {
                let names: Vec<_> = self.known.iter().map(|&(_, name)| name).collect();
                let message = format!("there is no {} named `{}`", self.kind, name.escape_debug());
                Error::invalid(ErrorCode::Target, message)
                    .with_help(format!("give Vulkan's number, or one of {}", names.join(", ")))
            }),
        }
    }

    pub fn write(&self, number: u32) -> Option<Named> {
        let name = self.name(number).map(|name| Named::Name(name.to_owned()));
        name.or((number != 0).then_some(Named::Number(number)))
    }
}

/// In `fact target.driver_version`, each part of a version counts this many of the next.
const VERSION_RADIX: u32 = 100_000;

/// Who made a device and its driver. A number that is not known is 0, as all are by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Driver {
    /// Vulkan's `vendorID`.
    pub vendor: u32,
    /// Vulkan's `driverID`.
    pub id: u32,
    /// The major, minor and patch number, as the vendor writes them.
    pub version: [u32; 3],
}

impl Driver {
    /// From the `vendorID`, `driverID` and `driverVersion` that a device reports.
    pub fn new(vendor: u32, id: u32, packed: u32) -> Driver {
        let bits = |start: u32, count: u32| (packed >> start) & ((1 << count) - 1);
        // Vulkan leaves the packing to each driver. Most use that of its own versions.
        let version = match DRIVERS.name(id) {
            Some("nvidia_proprietary") => [bits(22, 10), bits(14, 8), bits(6, 8)],
            Some("intel_proprietary_windows") => [bits(14, 18), bits(0, 14), 0],
            _ => [bits(22, 10), bits(12, 10), bits(0, 12)],
        };
        Driver { vendor, id, version }
    }

    /// Reads one to three numbers with dots between them.
    pub(super) fn parse_version(text: &str) -> Result<[u32; 3]> {
        let part = |part: &str| part.parse().ok().filter(|&number| number < VERSION_RADIX);
        match text.split('.').map(part).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[major]) => Ok([major, 0, 0]),
            Some(&[major, minor]) => Ok([major, minor, 0]),
            Some(&[major, minor, patch]) => Ok([major, minor, patch]),
            _ => {
                let message = format!("{text:?} is not a driver's version such as \"22.3.6\"");
                Err(Error::invalid(ErrorCode::Target, message))
            }
        }
    }

    /// The value of `fact target.NAME`, for `vendor.amd`, `driver.mesa_radv` or `driver_version`.
    pub(super) fn fact(&self, name: &str) -> Option<i64> {
        let append = |sum: i64, part: u32| {
            sum * i64::from(VERSION_RADIX) + i64::from(part.min(VERSION_RADIX - 1))
        };
        match name.split_once('.') {
            Some(("vendor", name)) => Some((VENDORS.number(name)? == self.vendor).into()),
            Some(("driver", name)) => Some((DRIVERS.number(name)? == self.id).into()),
            None if name == "driver_version" => Some(self.version.into_iter().fold(0, append)),
            _ => None,
        }
    }
}

impl Target {
    /// Says whose device and driver it is, and adds the quirks that m2v knows of that driver.
    #[must_use]
    pub fn with_driver(mut self, driver: Driver) -> Target {
        let known = KNOWN_QUIRKS.iter().filter(|(name, _)| Some(*name) == DRIVERS.name(driver.id));
        self.quirks.extend(known.map(|&(_, quirk)| quirk.to_owned()));
        self.driver = driver;
        self
    }
}
