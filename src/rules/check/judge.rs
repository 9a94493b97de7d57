//! Tries a rule at the types that it admits: for type errors, for loops, and for wrong results.

use super::case::{Case, Maker};
use super::compare::{Counterexample, Sides};
use super::trial::Trial;
use super::typing::{self, Typing, USUAL};
use super::{Checker, Verdict};
use crate::error::{Error, ErrorKind};
use crate::ir::eval::{Constant, Meaning};
use crate::ir::{Effect, Op, Type};
use crate::rewrite::Expansion;
use crate::rules::front::classes::Admitted;
use crate::rules::front::problem::{Problem, Severity};
use crate::rules::program::{Builtin, Code, Expr, ExprId, Form, Head, Shape};
use crate::rules::walk::{self, Reach};

/// How often operands are drawn at one typing for a rule whose guard looks at their values, and
/// how many of those that match are kept.
const DRAWS: usize = 48;
const KEPT: usize = 6;
/// How many calls of a rule that was never matched are tried before it is given up.
const LAST_DRAWS: usize = 4000;
/// How many calls are guessed for a rule whose types are not all declared.
const GUESSES: usize = 96;

/// A call on which a rule failed.
struct Failure {
    case: Case,
    error: Error,
    exprs: Vec<ExprId>,
}

/// What trying one rule has shown so far.
#[derive(Default)]
struct Record {
    made: usize,
    refused: usize,
    compared: usize,
    /// A call that needs a lowering which is missing.
    stuck: Option<Failure>,
    /// The scalar cases, for the solver.
    provable: Vec<(Case, Expansion)>,
}

/// A check of one rule ends at its first problem.
type Step<T = ()> = Result<T, Box<Problem>>;

impl Checker<'_> {
    pub(super) fn judge(&mut self, index: usize, is_tested: bool) {
        let mut maker = Maker::new(self.program, index, self.shared.settings.seed);
        let mut record = Record::default();
        let outcome = match maker.rule.head.op().filter(|_| self.is_fully_typed(&maker)) {
            Some(op) => self.try_every_type(index, op, &mut maker, &mut record),
            None => self.try_guessed_types(index, is_tested, &mut maker, &mut record),
        };
        let verdict = outcome.and_then(|()| self.verdict(index, is_tested, &maker, &record));
        if record.made + record.refused > 0 {
            self.findings.fired.insert(index as u32);
        }
        match verdict {
            Ok(verdict) => self.findings.verdicts.push((index, verdict)),
            Err(problem) => self.report(*problem),
        }
        if !is_tested && self.shared.layer() == 0 && self.needs_test(index) {
            let message = format!("no inline test reaches `{}`", self.rule_name(index));
            self.report(Problem::warning("untested", self.rule_span(index), message));
        }
    }

    pub(super) fn is_fully_typed(&self, maker: &Maker) -> bool {
        let nested =
            maker.left.root.descendants().into_iter().filter_map(|it| match it.pattern.form {
                Form::Op(op, ..) => Some(op),
                _ => None,
            });
        let Head::Op(head) = maker.rule.head else { return false };
        let is_modelled = |&fact: &u16| {
            let name = self.program.str(self.program.facts[usize::from(fact)].name);
            !name.starts_with("resource.") && !name.starts_with("lanes.")
        };
        nested.chain([head]).all(|op| typing::is_fully_typed(self.program, op))
            && !matches!(self.program.op(head).result, Shape::Pair(_))
            && maker.interests.facts.iter().all(is_modelled)
    }

    fn try_every_type(&self, index: usize, op: Op, maker: &mut Maker, record: &mut Record) -> Step {
        let combinations = typing::combinations(&maker.left, &mut maker.rng);
        let is_choosy = maker.interests.constants
            || !maker.interests.facts.is_empty()
            || maker.interests.flags.0 != 0;
        let has_literals =
            |op| self.program.operands_of(op).iter().any(|it| it.literal || it.optional);
        let is_loose = has_literals(op)
            || maker
                .left
                .root
                .operands
                .iter()
                .any(|it| matches!(it.pattern.form, Form::Op(op, ..) if has_literals(op)));
        let draws = if is_choosy || is_loose {
            (DRAWS * 8 / combinations.len().max(8)).max(KEPT)
        } else {
            1
        };
        let mut well_formed = Vec::new();
        for elements in &combinations {
            for typing in self.typings(maker, elements) {
                let is_narrow = typing.iter().any(|ty| ty.bits() > 1 && ty.bits() != 32);
                for target in 0..if is_narrow || !maker.interests.facts.is_empty() { 2 } else { 1 }
                {
                    let before = record.made;
                    for _ in 0..draws {
                        if record.made < before + KEPT {
                            self.try_typing(index, op, maker, &typing, target, record)?;
                        }
                    }
                }
                well_formed.push(typing);
            }
        }
        for draw in 0..LAST_DRAWS {
            if let Some(typing) = maker
                .rng
                .choice(&well_formed)
                .filter(|_| record.made + record.refused < KEPT.min(draws))
            {
                self.try_typing(index, op, maker, typing, draw % 3, record)?;
            }
        }
        Ok(())
    }

    /// The typings with these elements that the ops of a left side accept: scalars, vectors of one
    /// length, and mixtures.
    fn typings(&self, maker: &mut Maker, elements: &[Type]) -> Vec<Typing> {
        const MIXTURES: usize = 24;
        let mixtures = if typing::groups_in_use(&maker.left).len() > 1 { MIXTURES } else { 0 };
        let lanes =
            [Some(1), Some(maker.rng.u32(2..=4))].into_iter().chain([None].repeat(mixtures));
        let mut typings: Vec<Typing> = Vec::new();
        for lanes in lanes {
            let typing = maker.typing(elements, lanes);
            let is_mixed = lanes.is_some()
                || typings.len() < 2
                || typing.iter().any(|it| it.lanes() != typing[0].lanes());
            if typings.len() < 3
                && is_mixed
                && !typings.contains(&typing)
                && maker.case(&typing, Type::VOID, 0).is_some()
            {
                typings.push(typing);
            }
        }
        typings
    }

    fn try_typing(
        &self,
        index: usize,
        op: Op,
        maker: &mut Maker,
        typing: &Typing,
        target: usize,
        record: &mut Record,
    ) -> Step {
        let Some(case) = maker.case(typing, Type::VOID, target) else { return Ok(()) };
        let expansion = match self.try_case(index, &case, false) {
            Trial::NoMatch => return Ok(()),
            Trial::Refused => {
                record.refused += 1;
                return Ok(());
            }
            Trial::Failed(error, exprs) => {
                // An op of the rules' own may be given only constants where it wants them.
                let wants_constants = error.code() == "not-known"
                    && Meaning::of(op, self.program.op(op).code).is_none();
                maker.all_constant |= wants_constants;
                let failure = Failure { case, error, exprs };
                if wants_constants || failure.is_missing_rule() {
                    record.stuck.get_or_insert(failure);
                    return Ok(());
                }
                return Err(self.failure(index, &failure));
            }
            Trial::Made(expansion) => expansion,
        };
        record.made += 1;
        if Constant::can_hold(case.ty) && Meaning::of(op, self.program.op(op).code).is_some() {
            let sides = Sides { program: self.program, op, case: &case, expansion: &expansion };
            record.compared +=
                sides.compare(&mut maker.rng).map_err(|found| self.wrong(index, &case, &found))?;
        }
        if maker.rule.simplify
            && record.made <= KEPT
            && let Trial::Failed(error, exprs) = self.try_case(index, &case, true)
            && error.kind() == ErrorKind::Limit
        {
            return Err(self.failure(index, &Failure { case, error, exprs }));
        }
        if self.shared.settings.solver.is_some()
            && !typing.iter().any(|ty| ty.is_vector() || ty.is_float())
        {
            record.provable.push((case, expansion));
        }
        Ok(())
    }

    /// Where types are left open, only real calls say which can occur. So a rule is wrong if no
    /// likely call works, and suspect if it names a class and fails for a type of that class.
    fn try_guessed_types(
        &self,
        index: usize,
        is_tested: bool,
        maker: &mut Maker,
        record: &mut Record,
    ) -> Step {
        let class = self.only_class(maker);
        let mains = self.main_types(maker, class);
        let mut first_failure = None;
        for &main in &mains {
            let before = record.made + record.refused;
            let failure = self.try_main_type(
                index,
                main,
                class.is_some(),
                GUESSES / mains.len().min(4),
                maker,
                record,
            )?;
            let works = record.made + record.refused > before;
            if works && class.is_none() {
                return Ok(());
            }
            first_failure = first_failure.or(failure.filter(|_| !works));
        }
        let is_simple = typing::groups_in_use(&maker.left).len() <= 5 && !self.needs_context(maker);
        let works = is_tested || record.made + record.refused > 0;
        match first_failure.filter(|_| is_simple) {
            Some(failure) if !works => Err(self.failure(index, &failure)),
            Some(failure) if class.is_some() && !failure.is_missing_rule() => {
                let problem = self
                    .failure(index, &failure)
                    .note("help: narrow the rule to the types that it is for");
                Err(Box::new(Problem { severity: Severity::Warning, ..problem }))
            }
            _ => Ok(()),
        }
    }

    /// Tries calls around one type until one works. Gives the first that failed.
    fn try_main_type(
        &self,
        index: usize,
        main: Type,
        only_result: bool,
        guesses: usize,
        maker: &mut Maker,
        record: &mut Record,
    ) -> Step<Option<Failure>> {
        let (result, mut first_failure) = (maker.left.root.group, None);
        let is_free = maker.left.root.operands.iter().all(|it| it.group != result);
        for guess in 0..guesses {
            // The operands are as the name says and the result is open, or the other way round.
            let varies_result = guess % 2 == 1 || only_result;
            let mut typing = maker.guess(main, |group, rng| {
                guess > 0
                    && (group == result) == varies_result
                    && (varies_result && is_free || !varies_result && rng.bool())
            });
            if guess == 1 && is_free && maker.rule.result.optional && !self.gives_value(maker) {
                typing[result] = Type::VOID;
            }
            let Some(case) = maker.case(&typing, main, 0) else { continue };
            match self.try_case(index, &case, false) {
                Trial::NoMatch => continue,
                Trial::Made(_) => record.made += 1,
                Trial::Refused => record.refused += 1,
                Trial::Failed(error, exprs)
                    if error.kind() == ErrorKind::Limit && !maker.all_constant =>
                {
                    return Err(self.failure(index, &Failure { case, error, exprs }));
                }
                Trial::Failed(error, exprs) => {
                    maker.all_constant |= error.code() == "not-known"
                        || error.message().contains("must be a constant");
                    first_failure.get_or_insert(Failure { case, error, exprs });
                    continue;
                }
            }
            break;
        }
        Ok(first_failure)
    }

    /// Whether a rule's right side is only worth its value, so that a call with no result is unlikely.
    fn gives_value(&self, maker: &Maker) -> bool {
        !self.reaches(maker.rule.body, |expr| {
            matches!(expr, Expr::Op { op, .. } if self.program.op(op).effect == Effect::Writes)
                || matches!(expr, Expr::Intrinsic { .. } | Expr::Absent)
        })
    }

    /// The class of a rule's operands, if all that are not of one fixed type share it.
    fn only_class(&self, maker: &Maker) -> Option<Admitted> {
        let groups = maker.left.root.operands.iter().map(|operand| operand.group);
        let mut open = groups.filter(|&group| !maker.left.groups[group].is_single());
        let first = open.next()?;
        let class = maker.left.groups[first];
        let is_named = class != Admitted::ANY && !class.set.contains(Type::pointer(1));
        (is_named && open.all(|group| group == first) && self.named_types(maker).is_empty())
            .then_some(class)
    }

    /// The types that an intrinsic's name spells out.
    fn named_types(&self, maker: &Maker) -> Vec<Type> {
        let names = maker.left.names.iter().flat_map(|names| names.all.first());
        names.flat_map(|name| name.split('.')).filter_map(Type::parse).collect()
    }

    fn main_types(&self, maker: &mut Maker, class: Option<Admitted>) -> Vec<Type> {
        let named = self.named_types(maker);
        if !named.is_empty() {
            return named;
        }
        let admitted = class.unwrap_or(Admitted::ANY);
        let lanes = if class.is_some() { vec![1, maker.rng.u32(2..=4)] } else { vec![1, 4, 2, 3] };
        let elements =
            USUAL.into_iter().filter(|it| typing::elements(admitted, false).contains(it));
        let mut mains: Vec<Type> = (lanes.iter())
            .flat_map(|&lanes| {
                elements.clone().map(move |element| typing::with_lanes(admitted, element, lanes))
            })
            .collect();
        mains.dedup();
        mains
    }

    /// Whether a rule depends on things that a made-up call does not have.
    fn needs_context(&self, maker: &Maker) -> bool {
        let is_struct = |admitted: &Admitted| typing::elements(*admitted, false).is_empty();
        let uses_handles = |expr| match expr {
            Expr::Op { op, .. } => {
                self.program.op(op).code == Code::Emitter
                    || self.program.op(op).loads
                    || self.program.op(op).stores
            }
            Expr::Fact(_, subject) => subject.is_some(),
            Expr::Builtin(builtin, _) => builtin == Builtin::Field,
            Expr::Construct(_, parts) => parts.len > 1 && maker.rule.result.type_slot.is_some(),
            _ => false,
        };
        let has_pointer = |admitted: &Admitted| {
            typing::elements(*admitted, false).iter().any(|it| it.is_pointer())
        };
        let mut groups = maker.left.root.operands.iter().map(|it| &maker.left.groups[it.group]);
        groups
            .any(|it| is_struct(it) || has_pointer(it) || it.exact.is_some_and(|ty| ty.lanes() > 4))
            || self.reaches(maker.rule.body, uses_handles)
    }

    fn reaches(&self, body: ExprId, test: impl Fn(Expr) -> bool) -> bool {
        walk::all(self.program, &[body], Reach::Possible).into_iter().any(|(_, expr)| test(expr))
    }

    /// Whether an inline test could show what a lowering computes.
    fn needs_test(&self, index: usize) -> bool {
        let rule = &self.program.rules[index];
        let roots = walk::roots(self.program, rule);
        let asks_facts = roots[..roots.len() - 1]
            .iter()
            .any(|&guard| self.reaches(guard, |it| matches!(it, Expr::Fact(..))));
        let refuses = walk::all(self.program, &[rule.body], Reach::Certain)
            .iter()
            .any(|it| matches!(it.1, Expr::Builtin(Builtin::Refuse, _)));
        !rule.simplify && !asks_facts && !refuses && self.shared.pure_rules[index]
    }

    fn verdict(
        &self,
        index: usize,
        is_tested: bool,
        maker: &Maker,
        record: &Record,
    ) -> Step<Verdict> {
        if let Some(failure) = record
            .stuck
            .as_ref()
            .filter(|it| it.is_missing_rule() && record.made == 0 && !is_tested)
        {
            return Err(self.failure(index, failure));
        }
        if let Some(op) = maker.rule.head.op().filter(|_| record.compared > 0) {
            let is_proved = self.prove(index, op, &record.provable)?;
            return Ok(if is_proved && !maker.interests.constants {
                Verdict::Proved
            } else {
                Verdict::Evaluated
            });
        }
        Ok(match () {
            () if is_tested => Verdict::Tested,
            () if record.made == 0 && record.refused > 0 => Verdict::Unjudged("it refuses"),
            () if !self.shared.pure_rules[index] => {
                Verdict::Unjudged("it is not a pure function of numbers")
            }
            () if record.made == 0 => {
                Verdict::Unjudged("no made-up call matches it, and no inline test")
            }
            () if maker.rule.simplify => Verdict::Unjudged("one of its ops has no known meaning"),
            () => Verdict::Unjudged("no inline test says what it should compute"),
        })
    }

    fn failure(&self, index: usize, Failure { case, error, exprs }: &Failure) -> Box<Problem> {
        let own = format!(
            ", in the rule `{}` at {}",
            self.rule_name(index),
            self.program.locate(self.program.rules[index].place)
        );
        let message = error.message().trim_end_matches(&own);
        let problem = match error.kind() {
            ErrorKind::Limit => {
                let message =
                    format!("`{}` leads to rewriting that never ends", self.rule_name(index));
                Problem::error("loop", self.rule_span(index), message).note(error.message())
            }
            _ if error.code() == "no-lowering" => {
                self.rule_error("no-lowering", index, exprs, message.into())
            }
            _ => self.rule_error("type", index, exprs, message.into()),
        };
        Box::new(problem.note(format!("for `{}` {}", case.signature(), self.circumstances(case))))
    }

    pub(super) fn wrong(&self, index: usize, case: &Case, found: &Counterexample) -> Box<Problem> {
        let Counterexample { call, expected, actual, undefined } = found;
        let message = format!("`{}` changes the result", self.rule_name(index));
        let problem = Problem::error("wrong-rule", self.rule_span(index), message)
            .note(format!("counterexample: {call} is {expected}, but the rule gives {actual}"))
            .note(format!("for `{}` {}", case.signature(), self.circumstances(case)));
        Box::new(match undefined {
            Some(op) => problem.note(format!(
                "its `{}` is undefined for these operands",
                self.program.op_name(*op)
            )),
            None => problem,
        })
    }
}

impl Failure {
    fn is_missing_rule(&self) -> bool {
        matches!(self.error.code(), "no-lowering" | "no-rule")
    }
}
