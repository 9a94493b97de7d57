//! Runs the oracle, and saves a record of each launch that it keeps for `replay`.

#[path = "../../../common/mod.rs"]
mod common;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use clap::{Parser, ValueEnum};
use m2v_oracle::record::{Record, Source};
use rayon::prelude::*;

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// The kernels of the corpus sample
    Sample,
    /// 10,000 generated programs
    Programs,
}

/// Runs the oracle, and saves a record of each launch that it keeps
#[derive(Parser)]
struct Arguments {
    kind: Kind,
    /// Where the records go. One that is already there is kept
    folder: PathBuf,
    /// Takes only every Nth kernel
    #[arg(long, default_value_t = 1)]
    every: usize,
    /// Starts at this one
    #[arg(long, default_value_t = 0)]
    start: usize,
    /// Chooses the launches of the sample's kernels
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

const PROGRAMS: u64 = 10_000;

fn sources(kind: Kind) -> Vec<(String, Source)> {
    match kind {
        Kind::Programs => {
            (0..PROGRAMS).map(|seed| (format!("program-{seed}"), Source::Program(seed))).collect()
        }
        Kind::Sample => m2v_oracle::record::extract(&common::sample(), common::library),
    }
}

fn main() -> io::Result<()> {
    let arguments = Arguments::parse();
    fs::create_dir_all(&arguments.folder)?;
    let chosen: Vec<_> = sources(arguments.kind)
        .into_iter()
        .skip(arguments.start)
        .step_by(arguments.every)
        .collect();
    let record = |(name, source): (String, Source)| {
        let path = arguments.folder.join(&name);
        if path.exists() {
            return Ok("kept".to_owned());
        }
        match Record::new(source, arguments.seed) {
            Ok(record) => {
                let case = &record.case;
                println!(
                    "{name}: {} numbers checked, {:.0}% of blocks",
                    case.checked(),
                    100.0 * case.coverage
                );
                fs::write(path, postcard::to_allocvec(&record).map_err(io::Error::other)?)?;
                Ok("kept".to_owned())
            }
            Err(reason) => {
                println!("{name}: no launch: {reason}");
                Ok(reason)
            }
        }
    };
    let mut counts = BTreeMap::new();
    for outcome in chosen.into_par_iter().map(record).collect::<io::Result<Vec<_>>>()? {
        *counts.entry(outcome).or_insert(0) += 1;
    }
    counts.iter().for_each(|(outcome, count)| println!("{count:6} {outcome}"));
    Ok(())
}
