//! Copies the exits of blocks, and joins the edges that wait at a block.

use std::cmp::Reverse;
use std::rc::Rc;

use super::{Frame, State, Walker};
use crate::error::Result;
use crate::ir::{Args, BlockId, Edge, Exit, Fold, Function, Value};
use crate::prepare::build::{is_split, is_wide};

/// An edge of the new function that has no target yet.
#[derive(Debug)]
pub struct Arrival {
    from: BlockId,
    edge: usize,
    /// Its values for the target's parameters, then for the variables carried there.
    values: Args,
}

/// The edge that a branch or a switch takes for these bits.
pub fn taken(exit: &Exit, bits: u64) -> Option<&Edge> {
    exit.edges().get(match exit {
        Exit::Switch { cases, .. } => {
            cases.iter().position(|&case| case == bits).unwrap_or(cases.len())
        }
        _ => usize::from(bits == 0),
    })
}

fn loose_edge() -> Edge {
    Edge::new(Function::ENTRY, &[])
}

impl Frame<'_> {
    /// The parameters of a block and the variables carried there, each with whether a loop varies it.
    fn inputs(&self, block: BlockId) -> impl Iterator<Item = (Value, bool)> {
        let carried = self.flow.carried[block.index()].iter();
        let params = self.function[block].params.iter().map(|&param| (param, true));
        params.chain(carried.map(|carried| (carried.variable, carried.varies)))
    }

    /// Gives the inputs of a block their values, and makes it the one to copy.
    pub(super) fn bind(&mut self, block: BlockId, values: &[Value]) {
        let carried = self.flow.carried[block.index()].iter().map(|carried| &carried.variable);
        for (input, &value) in self.function[block].params.iter().chain(carried).zip(values) {
            self.copies[input.index()] = value;
        }
        self.cursor = Some((block, 0));
    }
}

impl Walker<'_, '_> {
    pub(super) fn copy_exit(&mut self, frame: &mut Frame<'_>, block: BlockId) -> Result<()> {
        let (source, builder) = (&frame.function[block], &mut self.builder);
        builder.work.spend(1 + source.exit.edges().len())?;
        let operand = source.exit.operand().map(|value| frame.get(value, builder));
        let from = builder.block;
        let guarded = |value| self.guards.decide(&builder.out, from, value).map(u64::from);
        let bits = operand.and_then(|value| builder.bits(value).or_else(|| guarded(value)));
        let decided = bits.and_then(|bits| taken(&source.exit, bits));
        builder.out[from].exit = match (&source.exit, operand.filter(|_| decided.is_none())) {
            (Exit::Unreachable, _) => Exit::Unreachable,
            (Exit::Branch { .. }, Some(condition)) => {
                Exit::Branch { condition, edges: [loose_edge(), loose_edge()] }
            }
            (Exit::Switch { cases, edges, .. }, Some(selector)) => Exit::Switch {
                selector,
                cases: cases.clone(),
                edges: vec![loose_edge(); edges.len()],
            },
            _ => Exit::Jump(loose_edge()),
        };
        if let Exit::Return(_) = source.exit {
            frame.returns.push(Arrival { from, edge: 0, values: operand.into_iter().collect() });
        }
        for (at, edge) in
            decided.map_or(source.exit.edges(), std::slice::from_ref).iter().enumerate()
        {
            let mut values = frame.get_all(&edge.args, &mut self.builder);
            let carried = frame.flow.carried[edge.to.index()].iter();
            values.extend(carried.map(|carried| frame.copies[carried.variable.index()]));
            self.builder.work.spend(values.len())?;
            let arrival = Arrival { from, edge: at, values };
            match &mut frame.targets[edge.to.index()] {
                (_, State::Open { copy, reentered }) => {
                    let copy = *copy;
                    *reentered = true;
                    self.builder.out[from].unroll = source.unroll;
                    self.connect(frame, edge.to, &arrival, copy)?;
                }
                (waiting, state) => {
                    if waiting.is_empty() && matches!(state, State::Ahead) {
                        frame.due.push(Reverse(frame.flow.loops.position[edge.to.index()]));
                    }
                    waiting.push(arrival);
                }
            }
        }
        Ok(())
    }

    fn edge(&mut self, arrival: &Arrival) -> &mut Edge {
        &mut self.builder.out[arrival.from].exit.edges_mut()[arrival.edge]
    }

    /// Makes the returns of the outermost function real ones.
    pub(super) fn finish(&mut self, returns: Vec<Arrival>) -> Result<()> {
        for Arrival { from, values, .. } in returns {
            self.builder.block = from;
            let result = values.first().map(|&value| self.builder.pack(value)).transpose()?;
            self.builder.out[from].exit = Exit::Return(result);
        }
        Ok(())
    }

    /// Starts on a block whose step is due.
    pub(super) fn begin(&mut self, frame: &mut Frame<'_>, block: BlockId) -> Result<()> {
        let flow = Rc::clone(&frame.flow);
        let values = self.join(std::mem::take(&mut frame.targets[block.index()].0))?;
        frame.bind(block, &values);
        if let Some(id) = flow.loops.headed_by(block) {
            frame.due.push(Reverse(flow.loops.all[id].span.end - 1));
            if let Some(trips) = self.plan_unrolling(frame, id)? {
                frame.targets[block.index()].1 = State::Unrolling { trips, left: trips - 1 };
                frame.bind(block, &values);
                return Ok(());
            }
            self.budget.keep_loop();
            self.open(frame, block, values)?;
        } else if flow.loops.irreducible && flow.loops.predecessors[block.index()].len() > 1 {
            self.open(frame, block, values)?;
        }
        Ok(())
    }

    /// Continues in the block where one or more edges meet, and gives the value of each input there.
    pub(super) fn join(&mut self, mut arrivals: Vec<Arrival>) -> Result<Args> {
        let out = &mut self.builder.out;
        if let [only] = &mut arrivals[..]
            && let Exit::Jump(_) = out[only.from].exit
        {
            self.builder.block = only.from;
            return Ok(std::mem::take(&mut only.values));
        }
        let block = out.add_block();
        let fact = match (&arrivals[..], &out[arrivals[0].from].exit) {
            ([only], &Exit::Branch { condition, .. }) => Some((condition, only.edge == 0)),
            _ => None,
        };
        self.guards.add(block, arrivals.iter().map(|arrival| arrival.from), fact);
        self.builder.block = block;
        arrivals.iter().for_each(|arrival| self.edge(arrival).to = block);
        // The edges agree on most of the variables that they carry.
        let mut values = Args::from_slice(&arrivals[0].values);
        for (input, value) in values.iter_mut().enumerate() {
            if arrivals[1..].iter().any(|arrival| arrival.values[input] != *value) {
                *value = self.merge(&arrivals, input)?;
            }
        }
        Ok(values)
    }

    fn merge(&mut self, arrivals: &[Arrival], input: usize) -> Result<Value> {
        let values = arrivals.iter().map(|arrival| arrival.values[input]);
        let first = arrivals[0].values[input];
        let ty = self.builder.ty(first);
        if !is_split(ty) {
            return Ok(self.merge_part(arrivals, first, values));
        }
        let count = values.clone().map(|value| self.builder.extent(value)).max().unwrap_or(0);
        let rows: Vec<Args> =
            values.map(|value| self.builder.parts(value, count)).collect::<Result<_>>()?;
        let merge =
            |at| self.merge_part(arrivals, rows[0][at], rows.iter().map(move |row| row[at]));
        let parts = (0..count).map(merge).collect();
        Ok(self.builder.whole(ty, parts))
    }

    fn merge_part(
        &mut self,
        arrivals: &[Arrival],
        first: Value,
        values: impl Iterator<Item = Value> + Clone,
    ) -> Value {
        if values.clone().all(|value| value == first) {
            return first;
        }
        arrivals
            .iter()
            .zip(values)
            .for_each(|(arrival, value)| self.edge(arrival).args.push(value));
        let ty = self.builder.ty(first);
        self.builder.out.add_param(self.builder.block, ty)
    }

    /// Starts a copy of a block that later edges can lead back to. Whatever they may change is a
    /// parameter.
    fn open(&mut self, frame: &mut Frame<'_>, block: BlockId, mut values: Args) -> Result<()> {
        let (from, copy) = (self.builder.block, self.builder.out.add_block());
        self.builder.out[from].exit = Exit::Jump(loose_edge());
        if !frame.flow.loops.irreducible {
            self.guards.add(copy, [from].into_iter(), None);
        }
        self.connect(frame, block, &Arrival { from, edge: 0, values: values.clone() }, copy)?;
        for ((input, _), value) in frame.inputs(block).zip(&mut values).filter(|(input, _)| input.1)
        {
            let ty = self.builder.ty(*value);
            let mut parts = self.passed_parts(frame, input, *value)?;
            for part in &mut parts {
                let ty = self.builder.ty(*part);
                *part = self.builder.out.add_param(copy, ty);
            }
            *value = if is_split(ty) { self.builder.whole(ty, parts) } else { parts[0] };
        }
        self.builder.block = copy;
        frame.targets[block.index()].1 = State::Open { copy, reentered: false };
        frame.bind(block, &values);
        Ok(())
    }

    /// Leads an edge to the open copy of `block`.
    fn connect(
        &mut self,
        frame: &Frame<'_>,
        block: BlockId,
        arrival: &Arrival,
        copy: BlockId,
    ) -> Result<()> {
        let mut args = Args::new();
        for ((input, varies), &value) in frame.inputs(block).zip(&arrival.values) {
            if varies {
                args.extend(self.passed_parts(frame, input, value)?);
            }
        }
        *self.edge(arrival) = Edge { to: copy, args };
        Ok(())
    }

    fn passed_parts(&mut self, frame: &Frame<'_>, input: Value, value: Value) -> Result<Args> {
        let wide = is_wide(self.builder.ty(value));
        self.builder.parts(value, if wide { frame.flow.needed(input) as usize } else { usize::MAX })
    }
}
