//! One pass that copies a function, and on the way inlines, unrolls, promotes and folds.
//!
//! A block is copied only once an edge has been found to reach it, so dead code costs nothing. Edges
//! wait at their target until its turn comes. If there is just one, the block continues the block that
//! jumps to it. Unrolling is a second visit to the steps of a loop, and inlining is a new [`Frame`].

mod edges;
mod guards;
mod unroll;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::build::{Builder, known};
use super::calls::{Calls, Treatment};
use super::flow::Flow;
use super::limits;
use super::promote::Plan;
use crate::error::{Error, ErrorCode, Result};
use crate::ir::{
    Args, BlockId, Function, FunctionId, Imm, Node, Op, Type, Value, Visit, map_short,
};
use edges::Arrival;
pub use edges::taken;
pub use unroll::Order;

/// Stands in a frame's `copies` for a value that has no copy yet.
const UNSET: Value = Value(u32::MAX);

/// SPIR-V has no call stack, so recursion must fold away within this many calls of one function.
const MAX_RECURSION: usize = 32;

/// What a walk gives.
pub struct Round {
    pub function: Function,
    /// Whether another walk may do more, even with nothing to promote.
    pub unsettled: bool,
}

/// What lasts from one walk to the next.
pub struct Walker<'a, 'c> {
    pub builder: Builder<'a, 'c>,
    callees: &'a [Function],
    calls: &'a Calls,
    inlined: FxHashMap<FunctionId, Inlined>,
    guards: guards::Guards,
    pub budget: unroll::Budget,
    /// Whether this walk changes more than it folds, so that a loop may come out with a counter.
    reshaping: bool,
    unsettled: bool,
}

/// A function that has been inlined.
struct Inlined {
    flow: Rc<Flow>,
    /// How many calls of it are being inlined now.
    active: usize,
    /// The values that its finished copies added.
    grown: usize,
}

/// The copying of one call.
struct Frame<'f> {
    function: &'f Function,
    /// Which function it is, and how many values the output had before this copy.
    callee: Option<(FunctionId, usize)>,
    flow: Rc<Flow>,
    /// The current copy of each value, then the current value of each slot.
    copies: Vec<Value>,
    /// For each block, the edges that wait for it, and whether the walk is inside its loop.
    targets: Vec<(Vec<Arrival>, State)>,
    /// The steps that are due.
    due: BinaryHeap<Reverse<u32>>,
    returns: Vec<Arrival>,
    /// The block being copied, and its next instruction.
    cursor: Option<(BlockId, usize)>,
}

/// What becomes of an edge into a block.
#[derive(Clone, Copy, Debug, Default)]
enum State {
    /// It waits for the block's step.
    #[default]
    Ahead,
    /// It waits for the end of the loop, and then starts one of the trips that are `left`.
    Unrolling { trips: usize, left: usize },
    /// It leads back to this copy of the block.
    Open { copy: BlockId, reentered: bool },
}

impl<'f> Frame<'f> {
    fn new(function: &'f Function, flow: Rc<Flow>, args: &[Value]) -> Frame<'f> {
        let mut copies = vec![UNSET; function.nodes.count()];
        for (param, &arg) in function[Function::ENTRY].params.iter().zip(args) {
            copies[param.index()] = arg;
        }
        Frame {
            function,
            callee: None,
            flow,
            copies,
            targets: function.blocks.iter().map(|_| Default::default()).collect(),
            due: BinaryHeap::new(),
            returns: Vec::new(),
            cursor: Some((Function::ENTRY, 0)),
        }
    }

    /// The copy of a value. Only a leaf can be used before it is copied.
    #[inline]
    fn get(&mut self, value: Value, builder: &mut Builder<'_, '_>) -> Value {
        let copy = &mut self.copies[value.index()];
        if *copy == UNSET {
            *copy = builder.leaf(&self.function[value]);
        }
        *copy
    }

    #[inline(always)]
    fn get_all(&mut self, values: &[Value], builder: &mut Builder<'_, '_>) -> Args {
        map_short(values, |value| self.get(value, builder))
    }
}

impl<'a, 'c> Walker<'a, 'c> {
    pub fn new(
        builder: Builder<'a, 'c>,
        callees: &'a [Function],
        calls: &'a Calls,
        order: Order,
    ) -> Self {
        Walker {
            builder,
            callees,
            calls,
            inlined: FxHashMap::default(),
            guards: guards::Guards::default(),
            budget: unroll::Budget::new(order),
            reshaping: false,
            unsettled: false,
        }
    }

    /// The first walk, from a function of the module.
    pub fn inline(&mut self, root: FunctionId) -> Result<Round> {
        self.reshaping = true;
        let params = self.builder.start(&self.callees[root]);
        let frame = self.enter(root, &params)?;
        self.walk(frame, &Plan::default())
    }

    /// A later walk, from the result of the one before.
    pub fn revisit(&mut self, function: &Function, plan: &Plan) -> Result<Round> {
        self.reshaping = !plan.is_empty();
        let Builder { cx, work, .. } = &mut self.builder;
        let flow = Flow::new(function, self.callees, plan.touches(), *cx, work)?;
        let mut frame = Frame::new(function, Rc::new(flow), &self.builder.start(function));
        frame.copies.extend(plan.slot_types().map(|ty| self.builder.zero(ty)));
        self.walk(frame, plan)
    }

    fn walk<'f>(&mut self, mut frame: Frame<'f>, plan: &Plan) -> Result<Round>
    where
        'a: 'f,
    {
        self.guards = guards::Guards::default();
        let mut callers: Vec<Frame<'f>> = Vec::new();
        loop {
            if frame.cursor.is_some() {
                if let Some(callee) = self.copy_block(&mut frame, plan)? {
                    callers.push(std::mem::replace(&mut frame, callee));
                }
            } else if let Some(Reverse(step)) = frame.due.pop() {
                match frame.flow.loops.steps[step as usize] {
                    Visit::Block(block) => self.begin(&mut frame, block)?,
                    Visit::Repeat(header) => self.repeat(&mut frame, header)?,
                }
            } else if let Some(caller) = callers.pop() {
                let callee = std::mem::replace(&mut frame, caller);
                self.leave(callee, &mut frame)?;
            } else {
                self.finish(frame.returns)?;
                let unsettled =
                    std::mem::take(&mut self.unsettled) | self.budget.end_walk(self.reshaping);
                return Ok(Round { function: self.builder.finish(), unsettled });
            }
        }
    }

    /// Copies from the cursor to the end of its block, or to a call, whose frame it gives.
    fn copy_block(&mut self, frame: &mut Frame<'_>, plan: &Plan) -> Result<Option<Frame<'a>>> {
        let (function, Some((block, first))) = (frame.function, frame.cursor.take()) else {
            return Ok(None);
        };
        self.builder.cx.proceed()?;
        for (at, &value) in function[block].body.iter().enumerate().skip(first) {
            let node = &function[value];
            let Imm::Function(callee) = node.imm else {
                self.copy(frame, value, plan)?;
                continue;
            };
            let args = frame.get_all(&node.args, &mut self.builder);
            let has_constant = args.iter().any(|&arg| known(&self.builder.out, arg).is_some());
            let grown = self.inlined.get(&callee).map_or(0, |inlined| inlined.grown);
            match self.calls.treat((callee, &self.callees[callee]), has_constant, grown) {
                Treatment::Inline => {
                    frame.cursor = Some((block, at));
                    return self.enter(callee, &args).map(Some);
                }
                Treatment::Keep(imm) => {
                    self.builder.work.spend(1 + args.len())?;
                    frame.copies[value.index()] = self.builder.call(node, imm, &args)?;
                }
            }
        }
        self.copy_exit(frame, block)?;
        Ok(None)
    }

    fn copy(&mut self, frame: &mut Frame<'_>, value: Value, plan: &Plan) -> Result<()> {
        let (function, builder) = (frame.function, &mut self.builder);
        let (source, needed) = (&function[value], frame.flow.needed(value));
        builder.work.spend(1 + source.args.len())?;
        limits::VALUES.check(builder.out.nodes.count())?;
        builder.origin = source.origin;
        frame.copies[value.index()] = match (source.op, &source.args[..]) {
            (Op::SHUFFLE, &[a, b, ref picks @ ..]) => {
                let count = if super::build::is_wide(source.ty) { needed } else { u32::MAX };
                let picks = picks.iter().take(count as usize);
                let from = [a, b].map(|vector| frame.get(vector, builder));
                builder.shuffle(source.ty, from, picks.map(|&at| function.nodes.as_constant(at)))
            }
            // No access will look at this address, so any pointer of its type can stand for it.
            (Op::PTR_ADD, &[base, _]) if plan.vanishes(value) => frame.get(base, builder),
            _ => {
                let node = Node { args: frame.get_all(&source.args, builder), ..*source };
                let slots = &mut frame.copies[function.nodes.count()..];
                match plan.apply(value, source, &node, slots, builder) {
                    Some(result) => result,
                    None => builder.add_any(&node, needed)?,
                }
            }
        };
        Ok(())
    }

    fn enter(&mut self, callee: FunctionId, args: &[Value]) -> Result<Frame<'a>> {
        let function = &self.callees[callee];
        if function.blocks.is_empty() {
            return Err(Error::internal(format!("a call of `{}` was not imported", function.name)));
        }
        let Builder { cx, work, out, .. } = &mut self.builder;
        // A frame's tables are filled much faster than instructions are copied.
        work.spend(1 + function.nodes.count() / 16 + function.blocks.len() / 4)?;
        let inlined = match self.inlined.entry(callee) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let flow = Rc::new(Flow::new(function, self.callees, &[], *cx, work)?);
                new.insert(Inlined { flow, active: 0, grown: 0 })
            }
        };
        inlined.active += 1;
        if inlined.active > MAX_RECURSION {
            let name = &function.name;
            let message = format!(
                "cannot show that the recursion of `{name}` ends within {MAX_RECURSION} calls"
            );
            return Err(Error::unsupported(ErrorCode::Recursion, message));
        }
        let frame = Frame::new(function, Rc::clone(&inlined.flow), args);
        Ok(Frame { callee: Some((callee, out.nodes.count())), ..frame })
    }

    /// Continues the caller where the returns meet. If there are none, the rest of its block is dead.
    fn leave(&mut self, callee: Frame<'_>, caller: &mut Frame<'_>) -> Result<()> {
        if let Some((id, start)) = callee.callee
            && let Some(inlined) = self.inlined.get_mut(&id)
        {
            inlined.active -= 1;
            inlined.grown += self.builder.out.nodes.count() - start;
        }
        if let Some((block, at)) = caller.cursor.take().filter(|_| !callee.returns.is_empty()) {
            let result = self.join(callee.returns)?.first().copied();
            let call = caller.function[block].body[at];
            caller.copies[call.index()] = result.unwrap_or_else(|| self.builder.zero(Type::VOID));
            caller.cursor = Some((block, at + 1));
        }
        Ok(())
    }
}
