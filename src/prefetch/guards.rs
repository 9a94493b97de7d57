//! Turns a series of branches that each guard one load into straight code.
//!
//! At the edge of a matrix, a kernel loads each element of a tile as `inside ? data[i] : 0`. Unrolled,
//! that is hundreds of branches, which take drivers long to compile. Where the device makes any load
//! from a buffer harmless, each becomes `inside ? data[inside ? i : 0] : 0` with two selects.

use super::Mover;
use crate::ir::{Effect, RegionId, Select, Statement, Type, Value, Variable};

/// A region with fewer such branches keeps them: one that all lanes skip costs less than its load.
const FEWEST_BRANCHES: usize = 8;
/// The most instructions of an arm, which will all run whatever the condition.
const LONGEST_ARM: usize = 8;

impl Mover<'_> {
    pub(super) fn remove_branches(&mut self, region: RegionId, variables: &[Variable]) {
        let guarded_load = |this: &Self, statement: &Statement| match statement {
            Statement::Select(select) => this.guarded_load(select, variables),
            _ => None,
        };
        let mut loads = self.code[region].body.iter().filter_map(|it| guarded_load(self, it));
        if loads.nth(FEWEST_BRANCHES - 1).is_none() {
            return;
        }
        let mut body = Vec::new();
        for statement in std::mem::take(&mut self.code[region].body) {
            match (guarded_load(self, &statement), statement) {
                (Some(load), Statement::Select(select)) => self.flatten(&select, load, &mut body),
                (_, statement) => body.push(statement),
            }
        }
        self.code[region].body = body;
    }

    /// The load from a buffer in the first arm, if the branch has only a little arithmetic besides.
    fn guarded_load(&self, select: &Select, variables: &[Variable]) -> Option<Value> {
        let (nodes, &[taken, skipped]) = (&self.code.nodes, &select.arms[..]) else { return None };
        let is_short =
            self.code[taken].body.len() <= LONGEST_ARM && self.code[skipped].body.is_empty();
        let is_pure = |it: &&Statement| matches!(**it, Statement::Node(value) if self.cx.rules.op(nodes[value].op).effect == Effect::Pure);
        let mut others = self.code[taken].body.iter().filter(|it| !is_pure(it));
        let (Some(&Statement::Node(load)), None) = (others.next(), others.next()) else {
            return None;
        };
        let is_data = |&result: &Value| {
            let ty = nodes[result].ty;
            ty.is_int() || ty.is_float() || ty.is_bool()
        };
        let is_buffer = || {
            let root = nodes[nodes[load].args[0]].imm.variable();
            root.is_some_and(|root| matches!(variables[root], Variable::Buffer(_)))
        };
        let is_plain =
            nodes[select.selector].ty == Type::BOOL && select.results.iter().all(is_data);
        (is_short && is_plain && nodes[load].op == self.load && is_buffer()).then_some(load)
    }

    fn flatten(&mut self, select: &Select, load: Value, out: &mut Vec<Statement>) {
        let [taken, skipped] = [0, 1].map(|arm| std::mem::take(&mut self.code[select.arms[arm]]));
        for statement in taken.body {
            if statement.results() == [load] {
                let index = self.code.nodes[load].args[1];
                let zero = self.code.nodes.constant(self.code.nodes[index].ty, 0);
                self.code.nodes[load].args[1] = self.choose(out, select.selector, index, zero);
            }
            out.push(statement);
        }
        for (&result, (&yes, &no)) in
            select.results.iter().zip(taken.yields.iter().zip(&skipped.yields))
        {
            let chosen = self.choose(out, select.selector, yes, no);
            self.replacements.insert(result, chosen);
        }
    }
}
