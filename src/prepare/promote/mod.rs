//! Plans which bytes of private memory become values.
//!
//! Each `ALLOCA` is cut wherever an access to it starts or ends. Each piece is a slot: a scalar that the
//! next walk carries along edges. The bytes that a run-time index can reach stay in memory, unless there
//! are so few that selects can stand in for the index. An object whose address is stored, passed on or
//! merged stays whole; promoting the object that holds the address frees it for the next round.

mod access;
mod apply;
mod cut;
mod extent;
mod table;

use std::ops::Range;

use super::build::Builder;
use super::flow::Touch;
use super::limits::Work;
use crate::error::Result;
use crate::ir::{Function, Type, Types, Value};
use crate::options::Bounds;
use access::{Address, Addresses, Object, Use};

/// Byte offsets into an object.
type Span = Range<i64>;

/// The most places that a run-time index may choose among by selects.
const MAX_CHOICES: usize = 8;
/// The same among records that hold pointers, which cost much more to keep in memory.
const MAX_POINTER_CHOICES: usize = 128;
/// The most selects for one object with no pointers.
const MAX_SELECTS: usize = 256;

/// A scalar that stands for some bytes of an object.
#[derive(Clone, Debug)]
struct Slot {
    span: Span,
    ty: Type,
}

/// What becomes of an object.
#[derive(Clone, Debug)]
struct Fate {
    ty: Type,
    /// Its slots, in the order of their bytes.
    slots: Range<usize>,
    /// The bytes that stay in memory. If there are none, run-time indices become selects.
    kept: Option<Span>,
    /// Whether every access goes to slots that are known now.
    vanishes: bool,
}

/// The slots of a function.
#[derive(Debug, Default)]
pub struct Plan {
    addresses: Addresses,
    /// For each object; `None` if it stays as it is.
    fates: Vec<Option<Fate>>,
    slots: Vec<Slot>,
    touches: Vec<Vec<Touch>>,
    /// Whether objects became globals, so that loads from them can fold.
    shared_tables: bool,
}

impl Plan {
    /// Makes globals of the function's tables, and plans for its other objects.
    ///
    /// Selects are a last resort, for when the function is `settled` and nothing else is left to
    /// promote: until then an index may yet become a constant.
    pub fn new(
        function: &mut Function,
        builder: &mut Builder<'_, '_>,
        settled: bool,
    ) -> Result<Plan> {
        let guarded = builder.cx.options.bounds == Bounds::Guard;
        let Builder { types, globals, work, .. } = builder;
        let (mut addresses, mut objects) = access::find(function, types);
        let shared_tables = table::share(function, &objects, globals, types, work)?;
        if shared_tables {
            (addresses, objects) = access::find(function, types);
        }
        if guarded {
            // What may be out of range is left for the guards of `memory`.
            objects.iter_mut().for_each(|object| object.escapes |= object.is_overrun(types));
        }
        let mut plan = Plan { addresses, shared_tables, ..Plan::default() };
        for object in &objects {
            let kept = extent::kept(object, types, work)?;
            let vanishes = kept.is_none();
            let fate = plan.promote(object.ty, &object.accesses, kept, types, work)?;
            plan.fates.push(fate.map(|fate| Fate { vanishes, ..fate }));
        }
        if settled && !guarded && plan.is_empty() {
            for (id, object) in objects.iter().enumerate() {
                if let Some(accesses) = as_selects(object, types, work)? {
                    plan.fates[id] = plan.promote(object.ty, &accesses, None, types, work)?;
                }
            }
        }
        Ok(plan)
    }

    fn promote(
        &mut self,
        ty: Type,
        accesses: &[Use],
        kept: Option<Span>,
        types: &Types,
        work: &mut Work,
    ) -> Result<Option<Fate>> {
        let promoted =
            |access: &&Use| access.address.is_constant() && !access.stays_in(kept.as_ref());
        let accesses: Vec<&Use> = accesses.iter().filter(promoted).collect();
        let first = self.slots.len();
        self.slots.extend(cut::slots(ty, &accesses, types, work)?);
        if kept.is_some() && self.slots.len() == first {
            return Ok(None);
        }
        let fate = Fate { ty, slots: first..self.slots.len(), kept, vanishes: false };
        self.touches.resize_with(self.slots.len(), Vec::new);
        for access in accesses {
            let slots = self.slots_in(&fate, &access.span());
            work.spend(slots.len())?;
            let touch = Touch { block: access.block, writes: access.writes };
            for touches in &mut self.touches[slots] {
                // Only the first touch in a block can see a value from outside it.
                let last = touches.last().filter(|last| last.block == touch.block);
                if last.is_none_or(|last| touch.writes && !last.writes) {
                    touches.push(touch);
                }
            }
        }
        Ok(Some(fate))
    }

    /// The slots of an object that overlap these bytes.
    fn slots_in(&self, fate: &Fate, span: &Span) -> Range<usize> {
        let slots = &self.slots[fate.slots.clone()];
        let start = slots.partition_point(|slot| slot.span.end <= span.start);
        let count = slots[start..].iter().take_while(|slot| slot.span.start < span.end).count();
        fate.slots.start + start..fate.slots.start + start + count
    }

    /// Where a pointer leads, if that is into an object that changes.
    fn locate(&self, pointer: Value) -> Option<(Address, &Fate)> {
        let address = self.addresses.get(pointer)?;
        Some((address, self.fates[address.object].as_ref()?))
    }

    /// Whether a pointer leads into an object of which nothing but slots will be left.
    #[inline]
    pub fn vanishes(&self, pointer: Value) -> bool {
        self.locate(pointer).is_some_and(|(_, fate)| fate.vanishes)
    }

    pub fn is_empty(&self) -> bool {
        !self.shared_tables && self.fates.iter().all(Option::is_none)
    }

    pub fn slot_types(&self) -> impl Iterator<Item = Type> + '_ {
        self.slots.iter().map(|slot| slot.ty)
    }

    /// The reads and writes of each slot.
    pub fn touches(&self) -> &[Vec<Touch>] {
        &self.touches
    }
}

/// The accesses of an object with each run-time index replaced by all that it can be, if they are few.
fn as_selects(object: &Object, types: &Types, work: &mut Work) -> Result<Option<Vec<Use>>> {
    if object.escapes {
        return Ok(None);
    }
    let pointers = object.holds_pointers();
    let (mut accesses, mut selects) = (Vec::new(), 0);
    for access in &object.accesses {
        if access.address.is_constant() {
            accesses.push(access.clone());
            continue;
        }
        let Some(ty) = access.ty() else { return Ok(None) };
        let choices = extent::choices(object.ty, access.address, ty, types);
        selects += choices.len().saturating_mul(ty.lanes() as usize);
        let few = choices.len() <= MAX_CHOICES && selects <= MAX_SELECTS;
        let records = pointers && access.address.stride % 8 == 0;
        if !(few || records && choices.len() <= MAX_POINTER_CHOICES) {
            return Ok(None);
        }
        work.spend(choices.len())?;
        for offset in choices {
            let read = Use { address: access.address.at(offset), writes: false, ..*access };
            // A store that may miss keeps the old value, so it reads too.
            let write = access.writes.then_some(Use { writes: true, ..read });
            accesses.extend([read].into_iter().chain(write));
        }
    }
    Ok(Some(accesses))
}
