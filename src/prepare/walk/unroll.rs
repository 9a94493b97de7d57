//! Decides which loops to unroll, by running their counters.
//!
//! A loop is unrolled whole or not at all, so each convergent op keeps the lanes that run it together.

use std::cmp::Reverse;
use std::rc::Rc;

use super::edges::taken;
use super::{Frame, State, Walker};
use crate::error::{Error, Result};
use crate::ir::{Args, BlockId};
use crate::prepare::flow::{Counter, Motive, Unrollable};
use crate::prepare::promote::Plan;

/// The instructions that unrolling may add to one function.
const TOTAL: usize = 1 << 17;
/// The same for loops whose unrolling frees no private memory and was not asked for.
const OPTIONAL_TOTAL: usize = 1 << 12;
/// The instructions that a nest of loops may grow to.
const NEST: usize = 1 << 15;

/// The most trips, and the most instructions, that a motive is worth.
fn allowance(motive: Motive) -> (usize, usize) {
    match motive {
        Motive::None => (8, 64),
        Motive::Memory => (16, 512),
        Motive::Private => (128, 1 << 13),
        Motive::Marked => (1024, NEST),
    }
}

/// How much has been unrolled.
#[derive(Debug)]
pub struct Budget {
    /// The product of the trips of the loops being unrolled.
    copies: usize,
    spent: usize,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget { copies: 1, spent: 0 }
    }
}

impl Budget {
    fn max_trips(&self, found: &Unrollable) -> usize {
        let (trips, size) = allowance(found.motive);
        let total = if found.motive < Motive::Private { OPTIONAL_TOTAL } else { TOTAL };
        let size = size.min(NEST / self.copies).min(total.saturating_sub(self.spent));
        (size / found.size).clamp(1, trips)
    }
}

impl Walker<'_, '_> {
    /// The trips of a loop that is being entered, if it is to be unrolled. Overwrites the copies of
    /// its header's parameters.
    pub(super) fn plan_unrolling(
        &mut self,
        frame: &mut Frame<'_>,
        id: usize,
    ) -> Result<Option<usize>> {
        let flow = Rc::clone(&frame.flow);
        let Some(found) = &flow.unrollable[id] else { return Ok(None) };
        let params = &frame.function[flow.nest.loops[id].header].params;
        let initial = frame.get_all(params, &mut self.builder);
        for counter in &found.counters {
            params.iter().zip(&initial).for_each(|(param, &at)| frame.copies[param.index()] = at);
            if let Some(trips) = self.count(frame, id, counter, self.budget.max_trips(found))? {
                self.budget.copies *= trips;
                self.budget.spent += (trips - 1) * found.size;
                return Ok(Some(trips));
            }
        }
        self.unsettled |= self.reshaping && found.hidden_counter;
        Ok(None)
    }

    /// How many trips start before a counter leaves its loop. What does not fold is left as dead code.
    fn count(
        &mut self,
        frame: &mut Frame<'_>,
        id: usize,
        counter: &Counter,
        max_trips: usize,
    ) -> Result<Option<usize>> {
        let (exit, nothing) = (&frame.function[counter.exit].exit, Plan::default());
        for trips in 1..=max_trips {
            counter.body.iter().try_for_each(|&value| self.copy(frame, value, &nothing))?;
            let test = exit.operand().map(|value| frame.get(value, &mut self.builder));
            let Some(edge) = test.and_then(|test| taken(exit, self.builder.bits(test)?)) else {
                break;
            };
            let nest = &frame.flow.nest;
            if !nest.loops[id].span.contains(&nest.position[edge.to.index()]) {
                return Ok(Some(trips));
            }
            let next = counter.params.iter().map(|&(_, next)| frame.get(next, &mut self.builder));
            let next: Args = next.collect();
            for (&(param, _), value) in counter.params.iter().zip(next) {
                frame.copies[param.index()] = value;
            }
        }
        Ok(None)
    }

    /// At the end of a loop's steps: starts another trip, or leaves the loop behind.
    pub(super) fn repeat(&mut self, frame: &mut Frame<'_>, header: BlockId) -> Result<()> {
        let (waiting, state) = std::mem::take(&mut frame.targets[header.index()]);
        match (state, frame.flow.nest.headed_by(header)) {
            (State::Unrolling { trips, .. }, _) if waiting.is_empty() => {
                self.budget.copies /= trips
            }
            (State::Unrolling { trips, left: left @ 1.. }, Some(id)) => {
                frame.targets[header.index()].1 = State::Unrolling { trips, left: left - 1 };
                frame.due.push(Reverse(frame.flow.nest.loops[id].span.end - 1));
                let values = self.join(waiting)?;
                frame.bind(header, &values);
            }
            (State::Open { reentered, .. }, _) => self.unsettled |= !reentered,
            _ => return Err(Error::internal("an unrolled loop outran its counter")),
        }
        Ok(())
    }
}
