//! Tries a rule whose types are not all declared, as an intrinsic's are not, on likely calls.

use super::Checker;
use super::case::Maker;
use super::judge::{Failure, Record, Step};
use super::trial::Trial;
use super::typing::{self, USUAL};
use crate::error::ErrorKind;
use crate::ir::{Effect, Type};
use crate::rules::front::classes::Admitted;
use crate::rules::front::problem::{Problem, Severity};
use crate::rules::program::{Builtin, Code, Expr};

/// How many calls are guessed around one type, when that is the only one to try.
const GUESSES: usize = 64;

impl Checker<'_> {
    /// Where types are left open, only real calls say which can occur. So a rule is wrong if no
    /// likely call works, and suspect if it names a class and fails for a type of that class.
    pub(super) fn try_guessed_types(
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
                Trial::Failed(..) if self.is_outranked(index, &case) => continue,
Trial::Failed(error, exprs) => { maker.all_constant |= error.code() == "not-known"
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

}
