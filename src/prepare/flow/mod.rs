//! What a walk needs to know of a function before it starts.

mod carried;
mod counter;
mod demand;
mod nest;

pub use carried::{Carried, Liveness, Touch};
pub use counter::{Counter, Motive, Unrollable};
pub use nest::{Nest, Step};

use super::limits::Work;
use crate::error::Result;
use crate::ir::{Function, Value};
use crate::rules::Program;

/// The analyses of one function.
pub struct Flow {
    pub nest: Nest,
    /// For each loop, what speaks for unrolling it.
    pub unrollable: Vec<Option<Unrollable>>,
    /// For each block, the variables that its edges must bring besides its parameters.
    pub carried: Vec<Vec<Carried>>,
    /// For each value, how many of its first lanes are used. Empty if there is no wide vector.
    demand: Vec<u32>,
}

impl Flow {
    /// `touches` lists the reads and writes of each slot of promoted memory. Slots are the variables
    /// that follow the function's own values.
    pub fn new(
        function: &Function,
        callees: &[Function],
        touches: &[Vec<Touch>],
        rules: &Program,
        work: &mut Work,
    ) -> Result<Flow> {
        work.spend(function.nodes.count() + function.blocks.len())?;
        let nest = Nest::new(function);
        let places = if nest.loops.is_empty() { Vec::new() } else { nest.places(function) };
        let unrollable = counter::survey(function, callees, &nest, &places, rules);
        let mut liveness = Liveness::new(&nest, work);
        liveness.add_escaping(function, &places, &unrollable)?;
        for (slot, touches) in (function.nodes.count() as u32..).zip(touches) {
            liveness.add_slot(Value(slot), touches)?;
        }
        let (carried, demand) = (liveness.finish(), demand::lanes_used(function, &nest));
        Ok(Flow { nest, unrollable, carried, demand })
    }

    /// How many of the first lanes of a wide vector are used.
    pub fn needed(&self, value: Value) -> u32 {
        self.demand.get(value.index()).copied().unwrap_or(u32::MAX)
    }
}
