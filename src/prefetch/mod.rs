//! Starts loads from read-only memory early.
//!
//! A tiled kernel waits at a barrier, loads a tile into threadgroup memory, and waits again. A driver
//! moves no load across a barrier or another branch, so the whole threadgroup then idles for the
//! latency of each load in turn. Nothing writes this memory, so its loads can start sooner:
//!
//! | Move | File |
//! |---|---|
//! | In a loop with barriers, each round starts the loads of the next | `rotate` |
//! | Elsewhere, loads that follow a barrier start before it | here |
//! | Tests of alignment that follow each other become one, behind which all wide loads run | `copy` |
//! | A series of branches that each guard one load become selects | `guards` |
//!
//! But for `guards`, no load leaves the branch that guards it, so nothing is read that was not read
//! before. Each move copies every pure statement that it can, and leaves it to dead-code elimination
//! to drop what no load needs.

mod copy;
mod guards;
mod rotate;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::Context;
use crate::error::Result;
use crate::ir::{Loop, Node, Op, RegionId, Statement, Structured, Value, Variable};
use crate::options::Bounds;
use crate::rules::contract::Known;
use copy::Copy;

/// The most words that a thread may have on their way at one place. Each takes a register.
const MOST_WORDS: u32 = 32;

/// Moves the loads of a kernel.
pub fn run(code: &mut Structured, variables: &[Variable], cx: Context<'_>) -> Result<()> {
    let (load, replacements) = (cx.op(Known::LoadConstant)?, FxHashMap::default());
    let mut mover = Mover { code, cx, load, replacements };
    let regions: Vec<RegionId> = (0..mover.code.regions.len() as u32).map(RegionId).collect();
    if cx.target.assumes("robustBufferAccess") && cx.options.bounds != Bounds::Guard {
        regions.iter().for_each(|&region| mover.remove_branches(region, variables));
        mover.replace();
    }
    let mut rotated = FxHashSet::default();
    for &region in &regions {
        if !mover.code[region].body.iter().any(|it| matches!(it, Statement::Loop(_))) {
            continue;
        }
        let mut body = Vec::with_capacity(mover.code[region].body.len());
        for mut statement in std::mem::take(&mut mover.code[region].body) {
            if let Statement::Loop(each) = &mut statement
                && let Some(first_loads) = mover.rotate(each)
            {
                rotated.insert(each.body);
                body.extend(first_loads);
            }
            body.push(statement);
        }
        mover.code[region].body = body;
    }
    regions.iter().filter(|region| !rotated.contains(region)).for_each(|&it| mover.hoist(it));
    mover.replace();
    Ok(())
}

struct Mover<'a> {
    code: &'a mut Structured,
    cx: Context<'a>,
    load: Op,
    /// What takes the place of each value that is now loaded earlier.
    replacements: FxHashMap<Value, Value>,
}

impl Mover<'_> {
    /// Appends `if condition { yes } else { no }` as an instruction.
    fn choose(
        &mut self,
        body: &mut Vec<Statement>,
        condition: Value,
        yes: Value,
        no: Value,
    ) -> Value {
        let nodes = &mut self.code.nodes;
        let chosen = nodes.add(Node::new(Op::SELECT, nodes[yes].ty, &[condition, yes, no]));
        body.push(Statement::Node(chosen));
        chosen
    }

    /// Carries out the replacements so far.
    fn replace(&mut self) {
        if !self.replacements.is_empty() {
            replace(self.code, &std::mem::take(&mut self.replacements));
            self.code.remove_dead_code(self.cx.rules);
        }
    }

    fn is_barrier(&self, statement: &Statement) -> bool {
        matches!(*statement, Statement::Node(it) if self.cx.rules.op(self.code.nodes[it].op).barrier)
    }

    /// Starts loads before the barrier or the fork that they follow. None waits while a loop runs.
    fn hoist(&mut self, region: RegionId) {
        if !self.code[region].body.iter().any(|it| self.is_barrier(it) || self.is_fork(it)) {
            return;
        }
        let old = std::mem::take(&mut self.code[region].body);
        let mut body = Vec::with_capacity(old.len());
        for mut rest in old.split_inclusive(|statement| matches!(statement, Statement::Loop(_))) {
            while let Some(at) = rest.iter().position(|it| self.is_barrier(it) || self.is_fork(it))
            {
                body.extend_from_slice(&rest[..at]);
                let mut copy = Copy::new(MOST_WORDS);
                let covered = self.copy(&rest[at..], &mut copy).max(1);
                let (passed, after) = rest[at..].split_at(covered);
                let crosses = passed.iter().any(|it| self.is_barrier(it));
                if copy.forks.len() > 1 || crosses && !copy.loads.is_empty() {
                    self.join_forks(&mut copy);
                    body.extend(copy.body);
                    self.replacements.extend(copy.loads);
                }
                body.extend_from_slice(passed);
                rest = after;
            }
            body.extend_from_slice(rest);
        }
        self.code[region].body = body;
    }
}

/// Makes each use of a key a use of its value, which may be a key in turn.
fn replace(code: &mut Structured, replacements: &FxHashMap<Value, Value>) {
    let update = |value: &mut Value| {
        while let Some(&next) = replacements.get(value) {
            *value = next;
        }
    };
    code.nodes.0.iter_mut().flat_map(|node| &mut node.args).for_each(update);
    for region in &mut code.regions {
        region.yields.iter_mut().for_each(update);
        for statement in &mut region.body {
            match statement {
                Statement::Node(_) => {}
                Statement::Select(select) => update(&mut select.selector),
                Statement::Loop(each) => {
                    let Loop { inits, exits, repeat, .. } = &mut **each;
                    inits.iter_mut().chain(exits).chain([repeat]).for_each(update);
                }
            }
        }
    }
}
