//! The order in which rules are tried: a later set first, and within a set the narrower first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::left::Left;
use super::{append, wider};
use crate::rules::program::{
    Builtin, Expr, Form, Head, NamePart, NameStart, Pattern, Program, Rule,
};
use crate::rules::sieve::{Kinds, Operands, Sieve};

/// Puts the rules from `first` on, which are one set, ahead of all earlier ones.
pub fn add_layer(program: &mut Program, first: usize) {
    let mut by_head: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for (index, rule) in program.rules.iter().enumerate().skip(first) {
        let op = rule.head.op().map(|op| usize::from(op.0));
        by_head.entry((op, rule.simplify)).or_default().push(index as u32);
    }
    for ((op, simplify), mut rules) in by_head {
        if !simplify {
            rules = narrowest_first(program, &rules);
        }
        let run = match op {
            Some(op) if simplify => &mut program.ops[op].simplifications,
            Some(op) => &mut program.ops[op].lowerings,
            None => &mut program.intrinsics,
        };
        rules.extend_from_slice(&program.order[run.range()]);
        *run = append(&mut program.order, rules);
    }
    let start = |&rule: &u32| match program.rules[rule as usize].head {
        Head::Intrinsic { name, .. } => match program.name_parts[name.range()] {
            [NamePart::Text(text), ..] => program.str(text),
            _ => "",
        },
        Head::Op(_) => "",
    };
    let starts = program.order[program.intrinsics.range()].iter().map(start);
    program.name_starts = starts.map(NameStart::of).collect();
    program.sieves = program.rules.iter().map(|rule| sieve(program, rule)).collect();
}

fn sieve(program: &Program, rule: &Rule) -> Sieve {
    let patterns = &program.patterns[rule.operands.range()];
    let wanted = |at| patterns.get(at).map_or(Kinds::ANY, |it| wanted(program, rule, it));
    let commutes = matches!(rule.head, Head::Op(op) if program.op(op).commutative);
    let repeats = |at: usize| match patterns.get(at..at + 2) {
        Some([a, b]) => matches!((a.form, b.form), (Form::Bind(a), Form::Bind(b)) if a == b),
        _ => false,
    };
    Sieve {
        // The second pattern of an op that commutes may take the first operand.
        wanted: Operands {
            kinds: [0, 1, 2].map(wanted),
            equal: [repeats(0), repeats(1) && !commutes],
        },
        commutes,
        looks_inside: patterns.iter().any(|pattern| matches!(pattern.form, Form::Op(..))),
    }
}

fn wanted(program: &Program, rule: &Rule, pattern: &Pattern) -> Kinds {
    // Whether a guard is `is_splat(x)` or `is_power_of_two(x)`.
    let must_be_constant = |slot| {
        program.guards[rule.guards.range()].iter().any(|guard| {
            let condition = program.exprs[guard.condition as usize];
            let Expr::Builtin(Builtin::IsSplat | Builtin::IsPowerOfTwo, operands) = condition
            else {
                return false;
            };
            let mut operands = program.lists[operands.range()].iter();
            operands.any(|&it| matches!(program.exprs[it as usize], Expr::Local(it) if it == slot))
        })
    };
    match pattern.form {
        Form::Int(0) => Kinds::ZERO,
        Form::Int(_) | Form::Float(_) => Kinds::CONSTANT,
        Form::Bind(slot) if must_be_constant(slot) => Kinds::CONSTANT,
        Form::Op(op, ..) => Kinds::of(op),
        _ => Kinds::ANY,
    }
}

/// A rule is narrower than all that its wider rules are narrower than, so it has more of them.
fn narrowest_first(program: &Program, rules: &[u32]) -> Vec<u32> {
    let left = |&index: &u32| Left::new(program, &program.rules[index as usize]);
    let lefts: Vec<_> = rules.iter().map(left).collect();
    let wider = wider::count(&lefts);
    let mut order: Vec<usize> = (0..rules.len()).collect();
    order.sort_by_key(|&at| (Reverse(wider[at]), lefts[at].guards.is_empty(), rules[at]));
    order.into_iter().map(|at| rules[at]).collect()
}
