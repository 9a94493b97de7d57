//! Equality saturation, for `--saturate`.
//!
//! Lowering tries the rules once on each term, as it is made. Here the lowered function is read into
//! a new e-graph, and every `simplify` rule is applied to every form of every class, in every way that
//! it matches, until none gives anything new. After each round egg restores congruence and updates the
//! [analysis](super::analysis). Then [`extract`] puts cheaper forms into the function.

use egg::Id;

use super::scopes::EVERYWHERE;
use super::simplify::MATCHES;
use super::term::Term;
use super::{Graph, extract};
use crate::error::{ErrorKind, Result};
use crate::ir::{Imm, Op, Statement, Structured, Types, Value};
use crate::rewrite::expand::{Call, Item, Items, Machine, Setting};

/// The budget counts work and never time, so that the result is the same on every machine.
const ROUNDS: usize = 8;
/// The graph may grow to this many terms for each that it starts with, and this many more.
const GROWTH: usize = 8;
const SPARE_TERMS: usize = 4096;

/// Rewrites a lowered function with the cheapest forms that saturation finds. It never costs more.
pub fn saturate<'a>(
    function: &mut Structured,
    types: &'a mut Types,
    setting: Setting<'a>,
) -> Result<()> {
    let mut graph = Graph::new(setting.cx.rules, types, false);
    let terms = graph.read(function);
    let room = GROWTH * graph.info.len() + SPARE_TERMS;
    let mut machine = Machine::new(graph, setting, None)?;
    for _ in 0..ROUNDS {
        let outcome = machine.apply_everywhere(room);
        machine.sink.rebuild();
        match outcome {
            Ok(true) => {}
            Err(error) if error.kind() != ErrorKind::Limit => return Err(error),
            Ok(false) | Err(_) => break,
        }
    }
    extract::improve(function, &machine.sink, &terms);
    Ok(())
}

impl Graph<'_> {
    /// The term of each value. What is not [movable](extract::is_movable) is a leaf.
    fn read(&mut self, function: &Structured) -> Vec<Id> {
        let mut is_listed = vec![false; function.nodes.count()];
        for statement in function.regions.iter().flat_map(|region| &region.body) {
            if let Statement::Node(value) = statement {
                is_listed[value.index()] = true;
            }
        }
        // Lowering writes each operand before its users.
        let mut terms: Vec<Id> = Vec::with_capacity(is_listed.len());
        for (value, node) in Value::all().zip(&function.nodes.0) {
            let mut term = Term { flags: node.flags, ..Term::new(node.op, node.ty, node.imm) };
            if node.op == Op::CONST {
                terms.push(self.id(Item::constant(node.ty, node.imm.bits())));
                continue;
            } else if is_listed[value.index()] && extract::is_movable(node.op, node.ty, self.rules)
            {
                term.args = node.args.iter().map(|arg| terms[arg.index()]).collect();
            } else {
                // The version keeps it apart from the leaves of any branch that a rule writes.
                term = Term { version: 1, ..Term::new(Op::PARAM, node.ty, Imm::Value(value)) };
            }
            terms.push(self.intern(&term, EVERYWHERE, node.origin).0);
        }
        terms
    }

    /// Restores congruence, and lets one term stand for each class: its constant, if it has one.
    fn rebuild(&mut self) {
        loop {
            self.terms.rebuild();
            let mut has_changed = false;
            for id in (0..self.info.len()).map(Id::from) {
                let ty = self.term(id).ty;
                if let Some(bits) = self.terms[id].data.constant(ty) {
                    let constant = self.id(Item::Const(ty, bits));
                    has_changed |= self.terms.union(id, constant);
                }
            }
            if !has_changed {
                break;
            }
        }
        for id in (0..self.info.len()).map(Id::from) {
            let (class, ty) = (&self.terms[id], self.term(id).ty);
            let (root, has_forms, bits) = (class.id, class.len() > 1, class.data.constant(ty));
            let best = bits.map_or(root, |bits| self.id(Item::Const(ty, bits)));
            let info = self.info_mut(id);
            (info.best, info.has_forms) = (best, has_forms);
        }
    }
}

impl Machine<'_, Graph<'_>> {
    /// One round, over the terms that there are at its start. Says whether another may find more.
    fn apply_everywhere(&mut self, room: usize) -> Result<bool> {
        let (rules, mut has_changed) = (self.rules, false);
        for id in (0..self.sink.info.len()).map(Id::from) {
            let graph = &self.sink;
            let Term { op, ty, flags, imm, ref args, .. } = *graph.term(id);
            let listed = &rules.order[rules.op(op).simplifications.range()];
            if listed.is_empty() || imm != Imm::None || !extract::is_movable(op, ty, rules) {
                continue;
            }
            let mut operands: Items =
                args.iter().map(|&arg| graph.item(graph.info(arg).best)).collect();
            operands.resize(operands.len().max(rules.operands_of(op).len()), Item::Absent);
            let call = Call { op, ty, operands: &operands };
            let given = graph.operands(call);
            for &rule in listed.iter().filter(|&&rule| rules.sieves[rule as usize].passes(&given)) {
                for nth in 0..MATCHES {
                    self.begin(flags, 0);
                    self.spend(1)?;
                    let Some((form, _)) = self.try_match(rule, nth, call)? else { break };
                    let form = self.sink.id(form);
                    has_changed |= self.sink.terms.union(id, form);
                }
            }
            if self.sink.info.len() > room {
                return Ok(false);
            }
        }
        Ok(has_changed)
    }
}
