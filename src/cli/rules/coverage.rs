//! `m2v check --coverage`: what real inputs need of a rule set, and what they do not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;

use crate::cli::input::Input;
use crate::context::Context;
use crate::error::Result;
use crate::options::MissingConstants;
use crate::passes::Observer;
use crate::rewrite::{self, Setting, Trace};
use crate::rules::RuleSet;
use crate::rules::front::count;
use crate::{Function, Options, Target, Translator};

#[derive(Default, Serialize)]
pub(super) struct Coverage {
    functions: usize,
    /// The signature of each intrinsic that has no rule, with how many functions call it.
    missing: BTreeMap<String, usize>,
    /// The rules of the last set that fire for neither `desktop` nor `portable`.
    never_fired: Vec<Idle>,
    #[serde(skip)]
    fired: BTreeSet<u32>,
}

#[derive(Serialize)]
struct Idle {
    rule: String,
    place: String,
}

impl Coverage {
    pub fn measure(sets: &[RuleSet], inputs: &[PathBuf]) -> Result<Coverage> {
        let translators =
            [Translator::new(sets, Target::desktop())?, Translator::new(sets, Target::portable())?];
        let mut all = Coverage::default();
        for path in inputs {
            let input = Input::open(path)?;
            let library = input.library()?;
            let functions: Vec<Function> = library.functions().collect();
            let each = functions.par_iter().map(|function| Coverage::of(function, &translators));
            all = all.merge(each.reduce(Coverage::default, Coverage::merge));
        }
        let program = translators[0].rules();
        let last = program.rules.last().map(|rule| rule.layer);
        for (rule, index) in program.rules.iter().zip(0..) {
            if Some(rule.layer) == last && !all.fired.contains(&index) {
                all.never_fired.push(Idle {
                    rule: program.str(rule.name).into(),
                    place: program.locate(rule.place),
                });
            }
        }
        Ok(all)
    }

    fn of(function: &Function, translators: &[Translator; 2]) -> Coverage {
        let options = Options { missing_constants: MissingConstants::Zero, ..Options::default() };
        let mut coverage = Coverage { functions: 1, ..Coverage::default() };
        for translator in translators {
            let mut observer = Observer { trace: Some(Trace::default()), ..Observer::default() };
            // A refused function still shows which rules it fired on the way.
            let _refusal = translator.observe(function, &options, &mut observer);
            coverage
                .fired
                .extend(observer.trace.into_iter().flat_map(|trace| trace.fired.into_keys()));
        }
        let missing = missing_rules(function, &translators[0], &options).unwrap_or_default();
        coverage.missing = missing.into_iter().map(|signature| (signature, 1)).collect();
        coverage
    }

    fn merge(mut self, other: Coverage) -> Coverage {
        self.functions += other.functions;
        self.fired.extend(other.fired);
        for (signature, callers) in other.missing {
            *self.missing.entry(signature).or_default() += callers;
        }
        self
    }
}

/// A translation stops at the first call with no rule, and import alone sees them all.
fn missing_rules(
    function: &Function,
    translator: &Translator,
    options: &Options,
) -> Result<BTreeSet<String>> {
    let (mut module, entry) = function.read()?;
    let cx = Context {
        rules: translator.rules(),
        target: translator.target(),
        options,
        cancelled: None,
    };
    for each in &module.functions {
        if crate::ir::verify::function(each, &module, cx.rules).is_err() {
            return Ok(BTreeSet::new());
        }
    }
    let all = 0..module.functions.len();
    rewrite::import_all(&mut module, all, Setting::new(cx, entry.stage), None)?;
    let refusals = module.refusals.iter().filter(|refusal| refusal.code() == "no-rule");
    Ok(refusals.filter_map(|refusal| Some(refusal.message().split('`').nth(1)?.into())).collect())
}

impl fmt::Display for Coverage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let functions = count(self.functions, "function");
        writeln!(out, "{} of {functions} with no rule", count(self.missing.len(), "intrinsic"))?;
        for (signature, &callers) in &self.missing {
            writeln!(out, "  {signature}, in {}", count(callers, "function"))?;
        }
        writeln!(out, "{} never fired", count(self.never_fired.len(), "rule"))?;
        self.never_fired
            .iter()
            .try_for_each(|Idle { rule, place }| writeln!(out, "  {rule} ({place})"))
    }
}
