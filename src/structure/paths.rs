//! Edges that have been taken but whose target has not been placed, and how they join at the end of
//! a selection.

use std::collections::BTreeMap;

use super::YIELDS;
use crate::error::Result;
use crate::ir::{Args, BlockId, Node, Op, RegionId, Select, Statement, Structured, Type, Value};

/// Where control is going.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Target {
    Block(BlockId),
    /// The next round of the loop with this header.
    Again(BlockId),
    Return,
}

/// One or more edges to a target.
#[derive(Clone, Debug)]
pub struct Path {
    /// How many edges of the graph it stands for.
    pub edges: u32,
    /// True in exactly the lanes that are on it. `None` if all are.
    pub flag: Option<Value>,
    /// The target's arguments. They may be defined in regions that have ended.
    pub args: Args,
}

/// Every lane is on exactly one of these.
pub type Paths = BTreeMap<Target, Path>;

/// The paths to one target, each with the number of the arm that it leaves.
type Sources = Vec<(usize, Path)>;

/// Ends a selection.
pub struct Join<'a> {
    pub code: &'a mut Structured,
    /// The region that the selection stands in.
    pub region: RegionId,
    pub select: Select,
    /// How many yields the function has so far.
    pub yields: &'a mut usize,
}

impl Join<'_> {
    /// Writes the selection, and gives the paths that leave it.
    pub fn finish(mut self, arms: Vec<Paths>) -> Result<Paths> {
        let mut sources: BTreeMap<Target, Sources> = BTreeMap::new();
        for (arm, paths) in arms.into_iter().enumerate() {
            for (target, path) in paths {
                sources.entry(target).or_default().push((arm, path));
            }
        }
        let mut joined = Paths::new();
        for (target, sources) in sources {
            let flag = match target {
                // Nothing is left to run, so nothing tests it.
                Target::Return => None,
                _ => self.flag(&sources)?,
            };
            let args = (0..sources[0].1.args.len()).map(|index| self.arg(&sources, index));
            let args = args.collect::<Result<_>>()?;
            let edges = sources.iter().map(|(_, path)| path.edges).sum();
            joined.insert(target, Path { edges, flag, args });
        }
        self.code[self.region].body.push(Statement::Select(Box::new(self.select)));
        Ok(joined)
    }

    fn flag(&mut self, sources: &Sources) -> Result<Option<Value>> {
        if let [(arm, Path { flag: None, .. })] = sources[..]
            && let Some(picked) = self.picks(arm)
        {
            return Ok(Some(picked));
        }
        let [no, yes] = [0, 1].map(|bit| self.code.nodes.constant(Type::BOOL, bit));
        let flags = sources.iter().map(|(arm, path)| (*arm, path.flag.unwrap_or(yes)));
        self.result(flags, no).map(Some)
    }

    /// Whether the selector picks this arm, unless that is the default of a switch.
    fn picks(&mut self, arm: usize) -> Option<Value> {
        let selector = self.select.selector;
        let ty = self.code.nodes[selector].ty;
        if ty.is_bool() {
            let yes = self.code.nodes.constant(Type::BOOL, 1);
            return Some(if arm == 0 { selector } else { self.logic(Op::XOR, selector, yes) });
        }
        let mut any = None;
        for case in self.select.cases.get(arm)?.clone() {
            let case = self.code.nodes.constant(ty, case);
            let equal = self.logic(Op::EQ, selector, case);
            any = Some(any.map_or(equal, |earlier| self.logic(Op::OR, earlier, equal)));
        }
        any
    }

    fn logic(&mut self, op: Op, left: Value, right: Value) -> Value {
        let value = self.code.nodes.add(Node::new(op, Type::BOOL, &[left, right]));
        self.code[self.region].body.push(Statement::Node(value));
        value
    }

    fn arg(&mut self, sources: &Sources, index: usize) -> Result<Value> {
        let first = sources[0].1.args[index];
        let args = sources.iter().map(|(arm, path)| (*arm, path.args[index]));
        if args.clone().all(|(_, arg)| arg == first) {
            return Ok(first);
        }
        let undefined = self.code.nodes.add(Node::new(Op::UNDEF, self.code.nodes[first].ty, &[]));
        self.result(args, undefined)
    }

    /// A new result, for which the arms that are not listed yield `otherwise`.
    fn result(
        &mut self,
        listed: impl Iterator<Item = (usize, Value)>,
        otherwise: Value,
    ) -> Result<Value> {
        *self.yields += self.select.arms.len();
        YIELDS.check(*self.yields)?;
        let position = self.select.results.len();
        for &arm in &self.select.arms {
            self.code[arm].yields.push(otherwise);
        }
        for (arm, value) in listed {
            self.code[self.select.arms[arm]].yields[position] = value;
        }
        let result = self.code.nodes.param(self.code.nodes[otherwise].ty);
        self.select.results.push(result);
        Ok(result)
    }
}
