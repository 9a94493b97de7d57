//! Long expansions that recur become functions of the module, so that a kernel with a hundred
//! precise divisions has the code of two.
//!
//! This is outlining, by an op's signature and not by comparing code. The first call is expanded in place,
//! which shows how long it is. The second writes a routine, and it and all later ones call that.

use smallvec::SmallVec;

use super::Graph;
use super::scopes::{EVERYWHERE, Suspended};
use super::term::Term;
use crate::error::Result;
use crate::ir::{Effect, Flags, Op, Routine, RoutineId, Type, Value};
use crate::rewrite::expand::{Call, Item, Items, Machine};

/// How many terms an expansion must add to be worth a call.
const LONG: usize = 24;

/// All that the expansion of a call depends on: each operand is a type, and bits if it is constant.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Signature {
    op: Op,
    ty: Type,
    flags: Flags,
    operands: SmallVec<[(Type, Option<u64>); 3]>,
}

/// What earlier calls with a signature have shown.
#[derive(Clone, Copy)]
pub(super) enum Seen {
    Short,
    /// Long, and written in place, which is best if there is no other.
    Once,
    Shared(RoutineId),
    /// The result itself, where all operands are constants and it holds everywhere.
    Known(Item),
}

impl Machine<'_, Graph<'_>> {
    /// Lowers a pure intermediate op: in place, or by a call.
    pub(super) fn lower_or_call(&mut self, call: Call<'_>) -> Result<Item> {
        let describe = |operand: &Item| match *operand {
            Item::Const(ty, bits) => (ty, Some(bits)),
            _ => (operand.ty(), None),
        };
        let operands = call.operands.iter().map(describe).collect();
        let signature =
            Signature { op: call.op, ty: call.ty, flags: self.instruction.flags, operands };
        let seen = self.sink.seen.get(&signature).copied();
        if !matches!(seen, Some(Seen::Short | Seen::Known(_))) {
            self.sink.recorder.spoil();
        }
        let routine = match seen {
            Some(Seen::Short) => return self.lower(call),
            Some(Seen::Known(result)) => {
                self.sink.recorder.found(result);
                // The result may be a built-in, so an expansion around this one must count it.
                self.sink.impure_ops += u32::from(matches!(result, Item::Value(..)));
                return Ok(result);
            }
            Some(Seen::Shared(routine)) => routine,
            Some(Seen::Once) => {
                let routine = self.write_routine(call)?;
                self.sink.seen.insert(signature, Seen::Shared(routine));
                routine
            }
            None => {
                let (terms, impure_ops) = (self.sink.info.len(), self.sink.impure_ops);
                let result = self.lower(call)?;
                let plain = |ty: Type| !ty.is_pointer() && !ty.is_aggregate() && !ty.is_opaque();
                let is_worth = self.sink.info.len() - terms >= LONG
                    && self.sink.impure_ops == impure_ops
                    && matches!(result, Item::Value(ty, _) if plain(ty))
                    && call.operands.iter().all(|operand| plain(operand.ty()));
                let is_known = signature.operands.iter().all(|(_, bits)| bits.is_some()) && {
                    let id = self.sink.id(result);
                    self.sink.info(id).scope == EVERYWHERE
                };
                let seen = if is_worth { Seen::Once } else { Seen::Short };
                self.sink.seen.insert(signature, if is_known { Seen::Known(result) } else { seen });
                return Ok(result);
            }
        };
        let is_value = |operand: &Item| matches!(operand, Item::Value(..));
        let args: Items = call.operands.iter().copied().filter(is_value).collect();
        self.call_routine(routine, call.ty, &args, Effect::Pure)
    }

    /// The result of a routine of the output.
    pub fn call_routine(
        &mut self,
        routine: RoutineId,
        ty: Type,
        args: &[Item],
        effect: Effect,
    ) -> Result<Item> {
        let mut term = Term::new(Op::CALL, self.carrier(ty)?, routine.into());
        for &arg in args {
            let held = self.raw(arg)?;
            term.args.push(self.sink.id(held));
        }
        let call = Call { op: Op::CALL, ty: term.ty, operands: &[] };
        Ok(self.add_floating(&mut term, call, effect)?.retyped(ty))
    }

    fn write_routine(&mut self, call: Call<'_>) -> Result<RoutineId> {
        let mut operands = Items::from_slice(call.operands);
        let mut open = self.sink.open_routine();
        for operand in operands.iter_mut().filter(|operand| matches!(operand, Item::Value(..))) {
            *operand = self.routine_parameter(&mut open, operand.ty())?;
        }
        let result = self.lower(Call { operands: &operands, ..call })?;
        self.close_routine(open, result)
    }

    /// Gives an open routine one more parameter.
    pub fn routine_parameter(&mut self, open: &mut OpenRoutine, ty: Type) -> Result<Item> {
        let (param, item) = self.parameter(ty)?;
        open.params.push(param);
        Ok(item)
    }

    /// Ends a routine with its result, and goes on with the code around it.
    pub fn close_routine(&mut self, open: OpenRoutine, result: Item) -> Result<RoutineId> {
        let result = self.place(result)?;
        let graph = &mut self.sink;
        let body = graph.scopes.leave();
        graph.out[body].yields.push(result);
        graph.scopes.resume(open.suspended);
        Ok(RoutineId::push(&mut graph.out.routines, Routine { params: open.params, body }))
    }
}

/// A routine whose body is being written.
pub struct OpenRoutine {
    params: Vec<Value>,
    suspended: Suspended,
}

impl Graph<'_> {
    /// Starts a routine.
    pub fn open_routine(&mut self) -> OpenRoutine {
        let suspended = self.scopes.suspend();
        self.open_region();
        OpenRoutine { params: Vec::new(), suspended }
    }
}
