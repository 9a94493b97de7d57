//! Writes instructions into a function.
//!
//! Pure values are *unplaced* while a function is rewritten: they belong to no block, and equal ones are
//! shared, which is value numbering. At the end each is scheduled as early as it can be, right after its
//! last operand. Effects are appended to the current block.

use rustc_hash::FxHashMap;

use crate::ir::eval::{self, Constant};
use crate::ir::{BlockId, Edge, Exit, Fold, Function, Node, Nodes, Op, Type, Value, map_short};
use crate::rules::Program;

/// A function under change.
pub struct Code<'a> {
    pub function: &'a mut Function,
    /// Where effects go.
    pub block: BlockId,
    unplaced: FxHashMap<Node, Value>,
    /// Finds a constant quicker than `unplaced` would.
    constants: FxHashMap<(Type, u64), Value>,
    /// By value, as far as any is replaced.
    replaced: Vec<Option<Value>>,
}

/// A branch whose arms are being written.
pub struct Fork {
    starts: Vec<BlockId>,
    done: usize,
    join: BlockId,
}

impl<'a> Code<'a> {
    pub fn new(function: &'a mut Function) -> Code<'a> {
        let count = function.nodes.count();
        function.nodes.0.reserve(count / 2);
        let unplaced = FxHashMap::with_capacity_and_hasher(count / 4, Default::default());
        let (constants, replaced) = (FxHashMap::default(), vec![None; count]);
        Code { function, block: Function::ENTRY, unplaced, constants, replaced }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.function.nodes.as_constant(value)
    }

    /// Makes every use of `old` a use of `new`, and drops `old`.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.replaced.resize(self.replaced.len().max(old.index() + 1), None);
        self.replaced[old.index()] = Some(new);
    }

    /// What stands for a value after the replacements so far.
    pub fn current(&self, mut value: Value) -> Value {
        while let Some(&Some(new)) = self.replaced.get(value.index()) {
            value = new;
        }
        value
    }

    /// A leaf or a pure value.
    pub fn unplaced(&mut self, node: Node) -> Value {
        let nodes = &mut self.function.nodes;
        *self.unplaced.entry(node).or_insert_with_key(|node| nodes.add(node.clone()))
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.constants.get(&(ty, bits)).copied().unwrap_or_else(|| {
            let value = self.unplaced(Node::constant(ty, bits));
            self.constants.insert((ty, bits), value);
            value
        })
    }

    /// An absent operand.
    pub fn none(&mut self) -> Value {
        self.constant(Type::VOID, 0)
    }

    /// A pure core op, folded if that takes no search.
    pub fn pure(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let node =
            Node { args: map_short(args, |arg| self.current(arg)), ..Node::new(op, ty, &[]) };
        self.fold(&node).unwrap_or_else(|| self.unplaced(node))
    }

    /// An op whose result has the type of its operands.
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.pure(op, self.ty(a), &[a, b])
    }

    /// A binary op with a constant second operand.
    pub fn with(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    /// Compares a value with a constant.
    pub fn test(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.pure(op, Type::BOOL, &[a, b])
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.pure(Op::SELECT, self.ty(yes), &[condition, yes, no])
    }

    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.ty(value) == ty {
            self.current(value)
        } else {
            self.pure(Op::BITCAST, ty, &[value])
        }
    }

    /// Truncates an integer, or widens it with `extend`.
    pub fn resize(&mut self, value: Value, ty: Type, extend: Op) -> Value {
        Fold::resize(self, value, ty, extend)
    }

    /// One lane of a vector, or a scalar itself.
    pub fn lane(&mut self, value: Value, lane: u32) -> Value {
        self.short_lane(value, lane)
    }

    /// A vector from its lanes, or the one scalar.
    pub fn build(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if ty.is_vector() { self.pure(Op::BUILD, ty, lanes) } else { lanes[0] }
    }

    /// Appends an instruction to the current block.
    pub fn effect(&mut self, node: Node) -> Value {
        self.function.append(self.block, node)
    }

    /// Ends the current block in a branch, whose arms the caller writes one by one.
    pub fn fork(&mut self, arms: usize, exit: impl FnOnce(Vec<Edge>) -> Exit) -> Fork {
        let starts: Vec<BlockId> = (0..arms).map(|_| self.function.add_block()).collect();
        self.function[self.block].exit =
            exit(starts.iter().map(|&to| Edge::new(to, &[])).collect());
        self.block = starts[0];
        Fork { starts, done: 0, join: self.function.add_block() }
    }

    /// Ends an arm with its results and starts the next, or the code after the last.
    pub fn end_arm(&mut self, fork: &mut Fork, results: &[Value]) {
        if fork.done == 0 {
            for &result in results {
                self.function.add_param(fork.join, self.ty(result));
            }
        }
        self.function[self.block].exit = Exit::Jump(Edge::new(fork.join, results));
        fork.done += 1;
        self.block = fork.starts.get(fork.done).copied().unwrap_or(fork.join);
    }

    /// The results of the arm that ran.
    pub fn join(&self, fork: Fork) -> Vec<Value> {
        self.function[fork.join].params.clone()
    }

    /// Applies the replacements, places the unplaced values, and drops what nothing uses.
    pub fn finish(mut self, rules: &Program) {
        let order = self.function.reverse_postorder();
        let mut placement = Placement::new(self.function, &order);
        for &block in &order {
            let mut exit = std::mem::take(&mut self.function[block].exit);
            exit.map_values(|value| {
                let value = self.current(value);
                placement.keep(&mut self, value);
                value
            });
            self.function[block].exit = exit;
            for position in 0..self.function[block].body.len() {
                let value = self.function[block].body[position];
                if self.function[value].must_stay(rules) {
                    placement.keep(&mut self, value);
                }
            }
        }
        placement.apply(self.function, &order);
    }
}

impl Fold for Code<'_> {
    fn nodes(&self) -> &Nodes {
        &self.function.nodes
    }

    fn int(&mut self, ty: Type, bits: u64) -> Value {
        self.constant(ty, bits)
    }

    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.pure(op, ty, args)
    }

    fn evaluate(&mut self, node: &Node) -> Option<Value> {
        node.args.iter().try_for_each(|&arg| self.as_constant(arg).map(drop))?;
        if let Some(result) = self.evaluate_integers(node) {
            return Some(result);
        }
        let constant = |&arg| Some(Constant::splat(self.ty(arg), self.as_constant(arg)?));
        let args: smallvec::SmallVec<[_; 4]> =
            node.args.iter().map(constant).collect::<Option<_>>()?;
        let bits = eval::core(node.op, node.ty, &args)?.as_splat()?;
        Some(self.constant(node.ty, bits))
    }
}

/// Finds the values in use, and the place after which each unplaced one can stand.
struct Placement {
    /// Counts block starts and instructions in reverse postorder, so that of two places that both
    /// dominate a use, the later one has the larger number.
    places: Vec<Option<u32>>,
    live: Vec<bool>,
    /// Unplaced values with their places, each after its operands.
    unplaced: Vec<(u32, Value)>,
    pending: Vec<(Value, bool)>,
}

impl Placement {
    fn new(function: &Function, order: &[BlockId]) -> Placement {
        let mut places = vec![None; function.nodes.count()];
        let mut next = 0;
        for &block in order {
            function[block].params.iter().for_each(|param| places[param.index()] = Some(next));
            for value in &function[block].body {
                next += 1;
                places[value.index()] = Some(next);
            }
            next += 1;
        }
        let live = vec![false; places.len()];
        Placement { places, live, unplaced: Vec::new(), pending: Vec::new() }
    }

    fn keep(&mut self, code: &mut Code, value: Value) {
        self.pending.push((value, false));
        while let Some((value, operands_done)) = self.pending.pop() {
            if operands_done {
                let args = code.function[value].args.iter();
                let place = args.filter_map(|arg| self.places[arg.index()]).max().unwrap_or(0);
                self.places[value.index()] = Some(place);
                self.unplaced.push((place, value));
            } else if !std::mem::replace(&mut self.live[value.index()], true) {
                if self.places[value.index()].is_none() && !code.function[value].is_leaf() {
                    self.pending.push((value, true));
                }
                for position in 0..code.function[value].args.len() {
                    let arg = code.current(code.function[value].args[position]);
                    code.function.nodes[value].args[position] = arg;
                    self.pending.push((arg, false));
                }
            }
        }
    }

    fn apply(mut self, function: &mut Function, order: &[BlockId]) {
        self.unplaced.sort_by_key(|&(place, _)| place);
        let mut unplaced = self.unplaced.into_iter().peekable();
        let mut place = 0;
        for &block in order {
            let old = std::mem::take(&mut function[block].body);
            let body = &mut function[block].body;
            for value in std::iter::once(None).chain(old.into_iter().map(Some)) {
                body.extend(value.filter(|value| self.live[value.index()]));
                while let Some((_, value)) = unplaced.next_if(|&(at, _)| at == place) {
                    body.push(value);
                }
                place += 1;
            }
        }
    }
}
