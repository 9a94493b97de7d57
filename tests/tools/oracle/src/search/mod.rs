//! Looks for a launch that the oracle keeps and that does much of a kernel's work.
//!
//! Nothing says which sizes and strides a kernel expects. So launches are drawn at random from its
//! interface, and the best so far is changed a little at a time while that enters more blocks or
//! writes more. The budget counts steps, so a seed always gives the same launch.

mod draw;
mod interface;

use std::collections::BTreeMap;

use crate::expectation::Case;
use crate::launch::{Buffers, Launch};
use crate::reference::{Conditions, Discard, Kernel, Run, judge};
use draw::Draw;

const MOST_TRIALS: usize = 400;
/// Once a launch is kept, the search stops after this many trials or steps.
const ENOUGH_TRIALS: usize = 150;
const ENOUGH_STEPS: u64 = 6_000_000;
const MOST_STEPS: u64 = 30_000_000;
/// Launches drawn afresh before any is changed.
const FRESH_TRIALS: usize = 25;
/// About how many runs it takes to judge a launch.
const RUNS_TO_JUDGE: u64 = 6;

/// The best launch found for a kernel. An error says why most were discarded.
pub fn search(kernel: &Kernel, air: &[u8], seed: u64) -> Result<Case, String> {
    let mut draw = Draw::new(interface::read(air)?, kernel.uses_simd(), seed);
    let mut search = Search {
        kernel,
        best: None,
        nearest: None,
        last: Default::default(),
        discards: BTreeMap::new(),
        steps: 0,
    };
    for trial in 0..MOST_TRIALS {
        let enough = trial >= ENOUGH_TRIALS || search.steps > ENOUGH_STEPS;
        if search.steps > MOST_STEPS || enough && search.best.is_some() {
            break;
        }
        let kept = search.best.as_ref().map(|(_, case)| &case.launch);
        let nearest = search.nearest.as_ref().map(|(_, launch)| launch);
        let parent = [None, nearest, kept.or(nearest), kept.or(nearest)][trial % 4];
        let launch = match parent.filter(|_| trial >= FRESH_TRIALS) {
            Some(parent) => draw.changed(parent),
            None => draw.fresh(),
        };
        if let Err(discard) = search.try_launch(launch) {
            *search.discards.entry(discard).or_default() += 1;
        }
    }
    let commonest = search.discards.iter().max_by_key(|&(_, count)| count);
    search
        .best
        .map(|(_, case)| case)
        .ok_or_else(|| format!("{:?}", commonest.expect("there were trials").0))
}

struct Search<'a> {
    kernel: &'a Kernel,
    best: Option<(f64, Case)>,
    /// Of the launches that fail, the one that got furthest.
    nearest: Option<(usize, Launch)>,
    /// The last launch and its buffers, most of which the next one shares.
    last: (Launch, Buffers),
    discards: BTreeMap<Discard, usize>,
    steps: u64,
}

impl Search<'_> {
    fn try_launch(&mut self, launch: Launch) -> Result<(), Discard> {
        let (before, contents) = &mut self.last;
        for (&slot, data) in &launch.buffers {
            if before.buffers.get(&slot) != Some(data) {
                contents.insert(slot, data.bytes());
            }
        }
        *before = launch;
        let (launch, contents) = &self.last;
        let run = self.kernel.run(launch, contents, Conditions::default());
        self.steps += run.steps;
        let score = score(&run);
        if run.result.is_ok() && self.best.as_ref().is_some_and(|(best, _)| score <= *best) {
            return Ok(());
        }
        self.steps += if run.result.is_ok() { RUNS_TO_JUDGE * run.steps } else { 0 };
        let judged = judge(self.kernel, launch, contents, &run);
        let promising = judged.as_ref().is_err_and(|&discard| discard != Discard::Endless);
        if promising && self.nearest.as_ref().is_none_or(|(blocks, _)| run.blocks >= *blocks) {
            self.nearest = Some((run.blocks, launch.clone()));
        }
        self.best = Some((score, judged?));
        Ok(())
    }
}

/// Rewards entering blocks, and writing many bytes that differ from each other.
fn score(run: &Run) -> f64 {
    const PLENTY: usize = 2048;
    let mut seen = [false; 256];
    let written = run.stored().inspect(|&byte| seen[usize::from(byte)] = true).count();
    let variety = seen.iter().filter(|&&seen| seen).count();
    let log = |count: usize| (count as f64).ln_1p();
    12.0 * log(run.blocks) + log(written.min(PLENTY)) + 2.0 * log(variety)
}
