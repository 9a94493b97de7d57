//! Adds a term with the forms that `simplify` rules give it, and chooses the cheapest at once.
//!
//! A rule's *gain* is the cost that it frees, less the cost that it adds. It frees the new term, and
//! each op that its pattern looked into unless something else uses that op. It adds each term of its
//! right side that is not computed already. For `a*b + a*c => a*(b + c)`, with a product at 2 and a
//! sum at 1:
//!
//! | The two products | Freed | Added | Gain |
//! |---|--:|--:|--:|
//! | Have no other use | 1 + 2 + 2 | 1 + 2 | 2: the new form is chosen |
//! | Are used again | 1 | 1 + 2 | −2: the new form only joins the class |

use egg::Id;

use super::Graph;
use super::term::Term;
use crate::error::{Limit, Result};
use crate::ir::eval::{IntOp, Meaning};
use crate::ir::{Effect, Op, RegionId};
use crate::rewrite::expand::{Call, Item, Machine};
use crate::rules::sieve::{Kinds, Operands, Sieve};

/// How far one simplification may lead to others on ever older values, as when a truncation moves up
/// a chain of sums. Past this the chain is left as it is.
const DESCENT: u32 = 8;
/// Simplifications that lead to others on no older values never end by themselves.
const GROWTH: Limit = Limit { what: "simplifications that each lead to another", max: 24 };
/// A rule that takes operands apart, as associativity does, does end, but only after every order of
/// them. It is followed this deep, and for this many new terms.
const REGROUPINGS: usize = 6;
const REGROUPED_TERMS: usize = 48;
/// How many ways in which one rule matches one term are tried.
pub const MATCHES: u32 = 6;

/// The state of the search for cheaper forms. Simplifications nest, since each term of a right side is
/// simplified in turn.
#[derive(Clone, Copy, Default)]
pub(super) struct Search {
    enabled: bool,
    /// The cost of the terms that the innermost rule has added.
    spent: i32,
    /// The last of those terms, unless that turned out to be a constant or one of its own operands.
    built: Option<Id>,
    /// Whether the innermost rule looks into an operand.
    regroups: bool,
    /// The newest operand of the term being simplified. Ids count up, so they serve as ages.
    newest: Option<Id>,
    /// How many of the enclosing simplifications led to older operands, and how many did not.
    descent: u32,
    growth: usize,
    /// How many terms there were when the outermost began.
    start: usize,
}

impl Search {
    pub fn new(enabled: bool) -> Search {
        Search { enabled, ..Search::default() }
    }
}

/// A form that a rule gave.
#[derive(Clone, Copy)]
struct Candidate {
    form: Id,
    gain: i32,
}

impl Graph<'_> {
    /// Whether the term may be computed wherever its operands are known.
    fn is_speculatable(&self, term: &Term, effect: Effect) -> bool {
        let divides = || {
            let meaning = Meaning::of(term.op, self.rules.op(term.op).code);
            matches!(meaning, Some(Meaning::Int(IntOp::UDiv | IntOp::URem | IntOp::SDiv)))
        };
        // Dividing the least number by -1 overflows.
        let is_safe = |divisor: &Term| {
            divisor.op == Op::CONST && ![0, divisor.ty.mask()].contains(&divisor.imm.bits())
        };
        effect == Effect::Pure
            || term.args.last().is_some_and(|&last| is_safe(self.term(last))) && divides()
    }

    /// Adds a term, or finds an equal one that serves here. Says whether it has yet to be simplified.
    fn intern_here(&mut self, term: &mut Term, scope: RegionId, origin: u32) -> (Id, bool) {
        loop {
            let (id, is_new) = self.intern(term, scope, origin);
            if is_new || self.is_available(self.info(id).best) {
                return (id, is_new);
            }
            // The equal term belongs to a region that has ended. It can be taken over only if it has the
            // very same operands, and not just equal ones, which may have ended too.
            if self.term(id).args == term.args {
                let info = self.info_mut(id);
                (info.best, info.scope, info.placed, info.is_shared) = (id, scope, None, false);
                return (id, true);
            }
            term.version = self.info.len() as u32;
        }
    }

    /// Records that a new term has another form, where that keeps the classes closed under congruence.
    ///
    /// Joining two classes that both have users could make some users equal too, and finding those takes
    /// egg a pass over the whole graph. A class with no user yet cannot. The few others wait for `saturate`.
    fn join_classes(&mut self, id: Id, form: Id) {
        if [id, form].iter().any(|&it| self.terms[it].parents().len() == 0) {
            self.terms.union(id, form);
            self.info_mut(id).has_forms = true;
            self.info_mut(form).has_forms = true;
        }
    }

    /// What a [`Sieve`] is asked about a call.
    #[inline]
    pub(super) fn operands(&self, call: Call<'_>) -> Operands {
        let mut found = Operands::ANY;
        for (kinds, operand) in found.kinds.iter_mut().zip(call.operands) {
            *kinds = match *operand {
                Item::Value(_, value) if self.info(super::id(value)).has_forms => Kinds::VALUE,
                Item::Value(_, value) => Kinds::of(self.term(super::id(value)).op),
                Item::Const(_, 0) => Kinds::ZERO,
                Item::Const(..) => Kinds::NONZERO,
                _ => Kinds::ANY,
            };
        }
        for (equal, pair) in found.equal.iter_mut().zip(call.operands.windows(2)) {
            *equal = pair[0] == pair[1];
        }
        found
    }
}

impl Machine<'_, Graph<'_>> {
    /// Adds an op that may merge with an equal one.
    pub(super) fn add_floating(
        &mut self,
        term: &mut Term,
        call: Call<'_>,
        effect: Effect,
    ) -> Result<Item> {
        let (origin, cost) = (self.instruction.origin(), self.cost(call.op, call.ty));
        let graph = &mut self.sink;
        let is_speculatable = graph.is_speculatable(term, effect);
        let scope = match is_speculatable {
            true => graph.scopes.innermost(term.args.iter().map(|&arg| graph.info(arg).scope)),
            false => graph.scopes.current(),
        };
        if effect > Effect::Guarded {
            // Epochs count down from the top, clear of the versions that `intern_here` gives.
            term.version = u32::MAX - graph.scopes.epoch;
        }
        let (id, is_new) = graph.intern_here(term, scope, origin);
        if is_new && self.trace.is_some() {
            graph.paths.resize(graph.info.len(), Vec::new());
            graph.paths[usize::from(id)] = self.instruction.path();
        }
        let gain = if is_new { self.simplify(id, call)? } else { 0 };
        let graph = &mut self.sink;
        let best = graph.info(id).best;
        if is_new || !graph.is_placed(best) && graph.term(best).op != Op::CONST {
            graph.search.spent += (cost - gain).max(0);
        }
        graph.search.built = (best == id || graph.info(id).has_forms).then_some(best);
        if !is_speculatable {
            graph.place(best);
        }
        Ok(graph.item(best))
    }

    /// Tries each simplification of a new term and chooses the cheapest form, the rewritten one on a
    /// tie. Gives its gain.
    fn simplify(&mut self, id: Id, call: Call<'_>) -> Result<i32> {
        let rules = self.rules;
        let listed = &rules.order[rules.op(call.op).simplifications.range()];
        if listed.is_empty() || !self.sink.search.enabled {
            return Ok(0);
        }
        // A trace counts the guards that fail, so it must see every rule tried.
        let given = if self.trace.is_some() { Operands::ANY } else { self.sink.operands(call) };
        let passes = |&rule: &u32| rules.sieves[rule as usize].passes(&given);
        let Some(first) = listed.iter().position(passes) else { return Ok(0) };
        self.try_simplifications(id, call, listed[first..].iter().copied().filter(passes))
    }

    #[inline(never)]
    fn try_simplifications(
        &mut self,
        id: Id,
        call: Call<'_>,
        tried: impl Iterator<Item = u32>,
    ) -> Result<i32> {
        let (rules, outer) = (self.rules, self.sink.search);
        let Some(inner) = self.nested_search(id)? else { return Ok(0) };

        let mut chosen: Option<Candidate> = None;
        'rules: for rule in tried {
            let Sieve { looks_inside, .. } = rules.sieves[rule as usize];
            for nth in 0..MATCHES {
                self.sink.search = Search { regroups: looks_inside, ..inner };
                let Some((form, freed)) = self.try_match(rule, nth, call)? else { break };
                let Search { spent, built, .. } = self.sink.search;
                let (form, gain) =
                    (self.sink.id(form), self.cost(call.op, call.ty) + freed - spent);
                // A form that is older than the term was there before, and may well be needed anyway.
                let existed = form < id || self.sink.term(form).op == Op::CONST;
                if form != id && gain >= 0 && chosen.is_none_or(|it| existed || gain > it.gain) {
                    chosen = Some(Candidate { form, gain });
                }
                // `x + 0` is replaced by `x` and does not join it, or every `x` would look like a sum.
                let is_rebuilt = form != id && (!existed || built == Some(form));
                if is_rebuilt && rules.op(call.op).effect == Effect::Pure {
                    self.sink.join_classes(id, form);
                }
                if existed && spent == 0 && form != id {
                    break 'rules;
                }
                // Other matches are worth knowing only if the rule regroups the operands of one op.
                if !looks_inside || built != Some(form) || self.sink.term(form).op != call.op {
                    break;
                }
            }
        }
        self.sink.search = outer;
        let Some(Candidate { form, gain }) = chosen else { return Ok(0) };
        self.sink.info_mut(id).best = form;
        Ok(gain)
    }

    /// The state for simplifying a term within the current simplification, unless that goes too far.
    fn nested_search(&self, id: Id) -> Result<Option<Search>> {
        let (graph, outer) = (&self.sink, self.sink.search);
        let operands = graph.term(id).args.iter().copied();
        let newest = operands.filter(|&arg| graph.term(arg).op != Op::CONST).max();
        let mut inner = Search { newest, spent: 0, built: None, ..outer };
        match outer.newest {
            None => inner.start = graph.info.len(),
            Some(_) if newest < outer.newest => inner.descent += 1,
            Some(_) => inner.growth += 1,
        }
        let has_regrouped_enough = inner.growth > REGROUPINGS
            || inner.growth > 1 && graph.info.len() - inner.start > REGROUPED_TERMS;
        if inner.descent > DESCENT || outer.regroups && has_regrouped_enough {
            return Ok(None);
        }
        if inner.growth > GROWTH.max { Err(self.over(GROWTH)) } else { Ok(Some(inner)) }
    }
}
