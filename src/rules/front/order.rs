//! The order in which rules are tried: a later set first, and within a set the narrower first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::append;
use super::left::Left;
use crate::rules::program::{Head, NamePart, NameStart, Program};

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
}

/// A rule is narrower than all that its wider rules are narrower than, so it has more of them.
fn narrowest_first(program: &Program, rules: &[u32]) -> Vec<u32> {
    let left = |&index: &u32| (Left::new(program, &program.rules[index as usize]), index, 0usize);
    let mut lefts: Vec<_> = rules.iter().map(left).collect();
    let prefix = |left: &Left| left.names.as_ref().map(|names| names.prefix.clone());
    lefts.sort_by_cached_key(|(left, ..)| prefix(left));
    for a in 0..lefts.len() {
        for b in a + 1..lefts.len() {
            let (one, other) = (&lefts[a].0, &lefts[b].0);
            if one.names.as_ref().zip(other.names.as_ref()).is_some_and(|(a, b)| !a.may_meet(b)) {
                break;
            } else if one.is_narrower_than(other) {
                lefts[a].2 += 1;
            } else if other.is_narrower_than(one) {
                lefts[b].2 += 1;
            }
        }
    }
    lefts.sort_by_key(|(left, index, wider)| (Reverse(*wider), left.guards.is_empty(), *index));
    lefts.into_iter().map(|(_, index, _)| index).collect()
}
