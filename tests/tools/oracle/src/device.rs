//! Translates a kernel, runs it on a Vulkan device, and holds the results to the oracle's.

use std::fmt;

use m2v::options::ConstantValue;
use m2v::reflection::{Extent, Indexer, Reflection, Source};
use m2v::unstable::run::{self, Device, Grid};
use m2v::{Library, Options, Shader, Translator};

use crate::expectation::{Case, Difference};
use crate::launch::Launch;
use crate::record::Record;

/// Why a record did not pass.
#[derive(Debug)]
pub enum Failure {
    /// m2v or the device would not take the kernel.
    Refused(m2v::Error),
    Differs(Difference),
    /// The reflection leaves out a buffer that the kernel touches, or bounds it too tightly.
    Extent {
        slot: u32,
        touched: u64,
        promised: u64,
    },
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Refused(error) => write!(out, "refused: {error}"),
            Failure::Differs(difference) => write!(out, "differs: {difference}"),
            Failure::Extent { slot, touched, promised } => {
                write!(
                    out,
                    "extent: buffer {slot} is touched up to byte {touched}, past {promised}"
                )
            }
        }
    }
}

/// The translation that a record's launch needs.
pub fn translate(
    translator: &Translator,
    options: &Options,
    record: &Record,
) -> m2v::Result<Shader> {
    let launch = &record.case.launch;
    let mut options = options.clone();
    run::Launch::new(grid(launch), launch.group).configure(&mut options);
    for (&index, value) in &launch.constants {
        options.set_constant(index, ConstantValue::Bytes(value.bytes()));
    }
    let air = record.source.air();
    let library = Library::parse(&air)?;
    translator.translate(&library.functions().next().expect("a record holds a kernel"), &options)
}

/// Runs the translation of a record's kernel.
pub fn check(device: &Device, shader: &Shader, case: &Case) -> Result<(), Failure> {
    let launch = &case.launch;
    let mut job = run::Launch::new(grid(launch), launch.group);
    job.buffers = launch.contents().into_iter().map(|(slot, bytes)| (slot.into(), bytes)).collect();
    job.threadgroup_memory = launch.threadgroup_memory.clone();
    let mut outputs =
        device.launch(&shader.words, &shader.reflection, job).map_err(Failure::Refused)?;
    let after = launch
        .buffers
        .keys()
        .filter_map(|&slot| Some((slot, outputs.buffers.remove(&slot.into())?)));
    case.compare(&after.collect()).map_err(Failure::Differs)?;
    check_extents(&shader.reflection, case)
}

fn grid(launch: &Launch) -> Grid {
    if launch.has_edge_groups() {
        Grid::Threads(launch.threads)
    } else {
        Grid::Threadgroups(launch.groups())
    }
}

/// The oracle also makes loads whose results nothing uses, which a translation may drop. So a buffer
/// with no binding passes here, and is held to account only by the results.
fn check_extents(reflection: &Reflection, case: &Case) -> Result<(), Failure> {
    for binding in &reflection.bindings {
        let (Source::Buffer(slot), Some(buffer)) = (&binding.source, &binding.buffer) else {
            continue;
        };
        let promised = match buffer.extent {
            Extent::Bytes(bytes) => bytes,
            Extent::Strided { per: Indexer::Thread, stride, bytes } => {
                stride * u64::from(case.launch.threads[0] - 1) + bytes
            }
            _ => continue,
        };
        let touched = case.extents.get(slot).copied().unwrap_or_default();
        if touched > promised {
            return Err(Failure::Extent { slot: *slot, touched, promised });
        }
    }
    Ok(())
}
