//! Applies one rule to one made-up call.

use super::Checker;
use super::case::Case;
use crate::air::Stage;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::ir::Flags;
use crate::rewrite::{Expansion, Probe, Setting, Trace};
use crate::rules::front::BROKEN;
use crate::rules::front::names::{Spellings, matches};
use crate::rules::program::{ExprId, Head, Run};
use crate::target::Target;

/// What came of it.
pub enum Trial {
    NoMatch,
    Made(Expansion),
    /// The rule, or one that it led to, refuses such a call.
    Refused,
    /// It matched and then failed, inside these expressions, innermost first.
    Failed(Error, Vec<ExprId>),
}

/// Whether an error only echoes one that the front end has reported.
pub fn is_broken(error: &Error) -> bool {
    error.message().contains(BROKEN)
}

impl<'a> Checker<'a> {
    pub(super) fn setting<'s>(
        &self,
        target: &'s Target,
        stage: Stage,
        answers: &'s dyn Fn(&str) -> Option<i64>,
    ) -> Setting<'s>
    where
        'a: 's,
    {
        let cx =
            Context { rules: self.program, target, options: &self.shared.options, cancelled: None };
        Setting { answers, ..Setting::new(cx, stage) }
    }

    pub(super) fn try_case(&self, rule: usize, case: &Case, simplifies: bool) -> Trial {
        let given = |name: &str| case.facts.iter().find(|fact| fact.0 == name).map(|fact| fact.1);
        let stages = [Stage::Fragment, Stage::Vertex];
        let stage =
            stages.into_iter().find(|stage| given(&format!("stage.{}", stage.name())) == Some(1));
        let answers = |name: &str| match name.split('.').next() {
            Some("stage") => None,
            Some("lanes") => given(name).or(Some(0)),
            _ => given(name),
        };
        let target = &self.shared.targets[case.target];
        let mut probe = Probe::new(self.setting(target, stage.unwrap_or(Stage::Kernel), &answers));
        probe.simplifies = simplifies;
        let expand = |probe: &mut Probe| {
            probe.expand(rule as u32, &case.name, case.ty, case.flags, &case.inputs)
        };
        let error = match expand(&mut probe) {
            Ok(made) => return made.map_or(Trial::NoMatch, Trial::Made),
            Err(error) => error,
        };
        let is_fault = matches!(error.code(), "not-known" | "no-rule" | "no-lowering");
        if error.kind() == ErrorKind::Unsupported && !is_fault {
            return Trial::Refused;
        }
        // Tracing is slow, so only a failure is run again with it.
        probe.trace = Some(Trace::default());
        let _same_error = expand(&mut probe);
        let trace = probe.trace.unwrap_or_default();
        let is_about_operands =
            !trace.fired.contains_key(&(rule as u32)) && !self.is_in_rule(rule, &trace.failed_at);
        if is_about_operands && error.kind() != ErrorKind::Limit {
            Trial::NoMatch
        } else {
            Trial::Failed(error, trace.failed_at)
        }
    }

    /// Whether a lowering that is tried before this one takes the call, so that it never gets it.
    pub(super) fn is_outranked(&self, index: usize, case: &Case) -> bool {
        let (program, rule) = (self.program, &self.program.rules[index]);
        let rivals = rule.head.op().map_or(program.intrinsics, |op| program.op(op).lowerings);
        let rivals = if rule.simplify { Run::default() } else { rivals };
let mut earlier = program.order[rivals.range()].iter().take_while(|&&it| it as usize != index);
        let takes = |&it: &u32| {
            let is_named = |parts| Spellings::new(program, parts).all.iter().any(|name| matches(name, &case.name));
            !matches!(program.rules[it as usize].head, Head::Intrinsic { name, .. } if !is_named(name))
                && !matches!(self.try_case(it as usize, case, false), Trial::NoMatch)
        };
        earlier.any(takes)
    }

    fn is_in_rule(&self, rule: usize, exprs: &[ExprId]) -> bool {
        let map = &self.compiler.map;
        exprs.iter().any(|&id| map.rules[rule].item.contains(map.exprs[id as usize]))
    }

    /// What sets a case apart beside its operands, as the end of a sentence.
    pub(super) fn circumstances(&self, case: &Case) -> String {
        let flags = Flags::NAMED.iter().filter(|(_, flag)| case.flags.contains(*flag));
        let flags = flags.map(|(name, _)| format!("flags.{name}"));
        let facts = case.facts.iter().map(|(name, value)| format!("{name} = {value}"));
        let all: Vec<String> = flags.chain(facts).collect();
        let with = if all.is_empty() { String::new() } else { format!(" with {}", all.join(", ")) };
        format!("on `{}`{with}", self.shared.targets[case.target].name)
    }
}
