//! The left side of a rule in a form that can be compared with another's.
//!
//! Operands that must have one type, because the rule or an op's signature says so, share a group,
//! and the group holds all that is asked of that type.

use std::collections::BTreeMap;

use super::classes::{self, Admitted};
use super::names::Spellings;
use crate::ir::Op;
use crate::rules::program::{Form, Head, Pattern, Program, Rule, Shape, Slot, TypeSet};

/// One operand, or the result.
#[derive(Clone, Debug)]
pub struct Position {
    /// As it was compiled.
    pub pattern: Pattern,
    /// An index into [`Left::groups`].
    pub group: usize,
    /// The operands of a nested op.
    pub operands: Vec<Position>,
}

/// What a rule matches.
#[derive(Clone, Debug)]
pub struct Left<'a> {
    /// The names, if it lowers an intrinsic.
    pub names: Option<Spellings>,
    /// The result, whose operands are the rule's.
    pub root: Position,
    /// Whether further operands are accepted.
    pub open: bool,
    /// The types that each group may have.
    pub groups: Vec<Admitted>,
    /// The text of each condition.
    pub guards: Vec<&'a str>,
}

/// Puts positions in groups, and joins groups that turn out to be one.
struct Grouper<'a> {
    program: &'a Program,
    groups: Vec<Admitted>,
    /// The group that each was joined into, or itself.
    parents: Vec<usize>,
    by_slot: BTreeMap<Slot, usize>,
}

impl Grouper<'_> {
    fn find(&self, mut group: usize) -> usize {
        while self.parents[group] != group {
            group = self.parents[group];
        }
        group
    }

    fn narrow(&mut self, group: usize, admitted: Admitted) {
        let group = self.find(group);
        self.groups[group] = self.groups[group].meet(admitted);
    }

    fn join(&mut self, kept: usize, other: usize) {
        let (kept, other) = (self.find(kept), self.find(other));
        self.narrow(kept, self.groups[other]);
        self.parents[other] = kept;
    }

    fn position(&mut self, pattern: Pattern, operands: &[Pattern], op: Option<Op>) -> Position {
        let group = self.groups.len();
        self.groups.push(Admitted::ANY.meet(Admitted { set: pattern.types, exact: pattern.exact }));
        self.parents.push(group);
        for slot in pattern.type_slot.into_iter().chain(value_slot(pattern.form)) {
            let first = *self.by_slot.entry(slot).or_insert(group);
            self.join(first, group);
        }
        let program = self.program;
        let mut nested = |&operand: &Pattern| match operand.form {
            Form::Op(op, run, _) => {
                self.position(operand, &program.patterns[run.range()], Some(op))
            }
            _ => self.position(operand, &[], None),
        };
        let position =
            Position { pattern, group, operands: operands.iter().map(&mut nested).collect() };
        if let Some(op) = op {
            self.apply_signature(op, &position);
        }
        position
    }

    fn apply_signature(&mut self, op: Op, position: &Position) {
        let program = self.program;
        let operands = program.operands_of(op).iter().map(|it| it.shape).zip(&position.operands);
        let mut variables = BTreeMap::new();
        for (shape, &Position { group, .. }) in operands.chain([(program.op(op).result, position)])
        {
            match shape {
                Shape::Exact(ty) if ty.bits() > 0 => self.narrow(group, Admitted::only(ty)),
                Shape::Free(set) => self.narrow(group, set.into()),
                Shape::Var(variable, set) => {
                    self.narrow(group, set.into());
                    let first = *variables.entry(variable).or_insert(group);
                    self.join(first, group);
                }
                Shape::Like(_, element) => {
                    let mut set = Admitted::only(element).set;
                    set.lanes = classes::ANY.lanes;
                    self.narrow(group, set.into());
                }
                Shape::Element(_) => {
                    self.narrow(group, TypeSet { lanes: 1, ..classes::ANY }.into())
                }
                Shape::Exact(_) | Shape::Pair(_) => {}
            }
        }
    }

    fn settle(&self, position: &mut Position) {
        position.group = self.find(position.group);
        position.operands.iter_mut().for_each(|operand| self.settle(operand));
    }
}

impl Head {
    /// The op, unless it is an intrinsic.
    pub fn op(self) -> Option<Op> {
        match self {
            Head::Op(op) => Some(op),
            Head::Intrinsic { .. } => None,
        }
    }
}

/// The variable that takes the operand itself.
pub fn value_slot(form: Form) -> Option<Slot> {
    match form {
        Form::Bind(slot) | Form::Op(_, _, Some(slot)) => Some(slot),
        _ => None,
    }
}

/// How the variables and groups of a wider rule fall on a narrower one.
#[derive(Clone, Default)]
struct Mapping {
    values: BTreeMap<Slot, Option<Slot>>,
    groups: BTreeMap<usize, usize>,
}

impl<'a> Left<'a> {
    /// The left side of this rule.
    pub fn new(program: &'a Program, rule: &Rule) -> Left<'a> {
        let (op, names, open) = match rule.head {
            Head::Op(op) => (Some(op), None, false),
            Head::Intrinsic { name, open } => (None, Some(Spellings::new(program, name)), open),
        };
        let mut grouper =
            Grouper { program, groups: Vec::new(), parents: Vec::new(), by_slot: BTreeMap::new() };
        let mut root = grouper.position(rule.result, &program.patterns[rule.operands.range()], op);
        grouper.settle(&mut root);
        let guards = program.guards[rule.guards.range()].iter().map(|it| program.str(it.source));
        Left { names, root, open, groups: grouper.groups, guards: guards.collect() }
    }

    /// Whether it wins over a rule with the same head: by its name, else by its operands, else by
    /// having every condition of the other and more.
    pub fn is_narrower_than(&self, other: &Left) -> bool {
        if let (Some(own), Some(others)) = (&self.names, &other.names) {
            if !others.covers(own) {
                return false;
            } else if !own.covers(others) {
                return true;
            }
        }
        other.covers_operands(self)
            && (!self.covers_operands(other)
                || (self.has_guards_of(other) && !other.has_guards_of(self)))
    }

    /// Whether its result must be void.
    pub fn gives_nothing(&self) -> bool {
        self.root.pattern.types.elements == classes::VOID
    }

    /// Whether each condition of the other is one of its own.
    pub fn has_guards_of(&self, other: &Left) -> bool {
        other.guards.iter().all(|guard| self.guards.contains(guard))
    }

    /// Whether it accepts all operands and results that `narrow` does.
    pub fn covers_operands(&self, narrow: &Left) -> bool {
        let mut mapping = Mapping::default();
        let (own, others) = (&self.root, &narrow.root);
        if (narrow.open && !self.open) || !self.covers_type(own, narrow, others, &mut mapping) {
            return false;
        }
        // An optional operand of an intrinsic is skipped where it does not fit, as in matching.
        let mut others = others.operands.iter().peekable();
        for operand in &own.operands {
            let mut tried = mapping.clone();
            if others.next_if(|other| self.covers(operand, narrow, other, &mut tried)).is_some() {
                mapping = tried;
            } else if !operand.pattern.optional || self.names.is_none() {
                return false;
            }
        }
        self.open || others.next().is_none()
    }

    fn covers_type(
        &self,
        own: &Position,
        narrow: &Left,
        other: &Position,
        mapping: &mut Mapping,
    ) -> bool {
        let types = narrow.groups[other.group];
        let first = *mapping.groups.entry(own.group).or_insert(other.group);
        let is_same =
            first == other.group || (types.is_single() && narrow.groups[first].set == types.set);
        is_same && self.groups[own.group].covers(types)
    }

    fn covers(
        &self,
        own: &Position,
        narrow: &Left,
        other: &Position,
        mapping: &mut Mapping,
    ) -> bool {
        let (form, other_form) = (own.pattern.form, other.pattern.form);
        if matches!(other_form, Form::Absent) || (other.pattern.optional && !own.pattern.optional) {
            return own.pattern.optional;
        }
        if let Some(slot) = value_slot(form) {
            let other_slot = value_slot(other_form);
            if mapping
                .values
                .insert(slot, other_slot)
                .is_some_and(|it| it.is_none() || it != other_slot)
            {
                return false;
            }
        }
        self.covers_type(own, narrow, other, mapping)
            && match (form, other_form) {
                (Form::Any | Form::Bind(_), _) => true,
                (Form::Int(a), Form::Int(b)) => a == b,
                (Form::Float(a), Form::Float(b)) => a.to_bits() == b.to_bits(),
                (Form::Op(a, ..), Form::Op(b, ..)) if a == b => {
                    let mut pairs = own.operands.iter().zip(&other.operands);
                    pairs.all(|(own, other)| self.covers(own, narrow, other, mapping))
                }
                _ => false,
            }
    }
}
