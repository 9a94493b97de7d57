//! Translates a kernel, runs it on a Vulkan device, and holds the results to the oracle's.

use std::path::PathBuf;
use std::{fmt, fs, io};

use m2v::options::ConstantValue;
use m2v::reflection::{Extent, Indexer, Reflection, Source};
use m2v::unstable::run::{self, Device, Grid};
use m2v::{Library, Options, RuleSet, Shader, Translator};

use crate::expectation::{Case, Difference};
use crate::launch::Launch;
use crate::record::Record;

/// Why a record did not pass.
#[derive(Debug)]
pub enum Failure {
    /// m2v or the device would not take the kernel.
    Refused(m2v::Error),
    Differs(Difference),
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Refused(error) => write!(out, "refused: {error}"),
            Failure::Differs(difference) => write!(out, "differs: {difference}"),
        }
    }
}

/// A rule set for each file.
pub fn rule_sets(paths: &[PathBuf]) -> io::Result<Vec<RuleSet>> {
    let read = |path: &PathBuf| {
        Ok(RuleSet::new("rules").with_file(path.display().to_string(), fs::read_to_string(path)?))
    };
    paths.iter().map(read).collect()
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

/// Runs the translation of a record's kernel. As a host may, this binds no more of a buffer than the
/// extent that the reflection gives, so a load past that gives zero and a store is lost.
pub fn check(device: &Device, shader: &Shader, case: &Case) -> Result<(), Failure> {
    let launch = &case.launch;
    let mut job = run::Launch::new(grid(launch), launch.group);
    let mut buffers = launch.contents();
    for (&slot, bytes) in &buffers {
        let bound = extent(&shader.reflection, slot, launch).unwrap_or(u64::MAX);
        job.buffers.insert(slot.into(), bytes[..bytes.len().min(bound as usize)].to_vec());
    }
    job.threadgroup_memory = launch.threadgroup_memory.clone();
    let outputs =
        device.launch(&shader.words, &shader.reflection, job).map_err(Failure::Refused)?;
    for (&slot, bytes) in &mut buffers {
        if let Some(after) = outputs.buffers.get(&slot.into()) {
            bytes[..after.len()].copy_from_slice(after);
        }
    }
    case.compare(&buffers).map_err(Failure::Differs)
}

fn grid(launch: &Launch) -> Grid {
    if launch.has_edge_groups() {
        Grid::Threads(launch.threads)
    } else {
        Grid::Threadgroups(launch.groups())
    }
}

/// How many bytes of a buffer the reflection asks for, if it bounds them.
fn extent(reflection: &Reflection, slot: u32, launch: &Launch) -> Option<u64> {
    let binding = reflection.bindings.iter().find(|it| it.source == Source::Buffer(slot))?;
    match binding.buffer.as_ref()?.extent {
        Extent::Bytes(bytes) => Some(bytes),
        Extent::Strided { per: Indexer::Thread, stride, bytes } => {
            Some(stride * u64::from(launch.threads[0] - 1) + bytes)
        }
        _ => None,
    }
}
