//! Removes trivial parameters and dead code from a function whose blocks are all reachable.

use smallvec::SmallVec;

use crate::ir::{Function, Op, Space, Value};
use crate::rules::Program;

/// Each pass peels one more level of a value that passes unchanged through nested loops.
const MAX_PASSES: usize = 8;

/// Returns whether a parameter turned out to be something that another walk could fold.
pub fn sweep(function: &mut Function, rules: &Program) -> bool {
    let incoming = incoming_args(function);
    let aliases = find_trivial_params(function, &incoming);
    let live = find_live(function, &incoming, &aliases, rules);
    drop(incoming);
    let mut foldable = false;
    let params: Vec<Vec<Value>> =
        function.blocks.iter_mut().map(|block| std::mem::take(&mut block.params)).collect();
    let Function { nodes, blocks, .. } = function;
    for (block, own) in blocks.iter_mut().zip(&params) {
        for &param in own {
            let same = aliases.resolve(param);
            if live[param.index()] {
                block.params.push(param);
            } else if same != param && live[same.index()] {
                foldable |= matches!(nodes[same].op, Op::CONST | Op::GLOBAL)
                    || nodes[same].ty.space() == Some(Space::THREAD);
            }
        }
        block.body.retain(|value| live[value.index()]);
        if !aliases.0.is_empty() {
            for &value in &block.body {
                nodes[value].args.iter_mut().for_each(|arg| *arg = aliases.resolve(*arg));
            }
        }
        for edge in block.exit.edges_mut() {
            let mut params = params[edge.to.index()].iter();
            edge.args.retain(|_| params.next().is_some_and(|param| live[param.index()]));
        }
        block.exit.map_values(|value| aliases.resolve(value));
    }
    foldable
}

/// For each value up to the last trivial parameter, the value that it equals if it is one.
struct Aliases(Vec<Option<Value>>);

impl Aliases {
    fn resolve(&self, mut value: Value) -> Value {
        while let Some(&Some(same)) = self.0.get(value.index()) {
            value = same;
        }
        value
    }
}

/// Finds the parameters that only ever receive one value besides themselves.
fn find_trivial_params(function: &Function, incoming: &[Incoming]) -> Aliases {
    let mut aliases = Aliases(Vec::new());
    for _ in 0..MAX_PASSES {
        let mut changed = false;
        for (block, incoming) in function.blocks.iter().zip(incoming) {
            for (at, &param) in block.params.iter().enumerate() {
                if aliases.resolve(param) != param {
                    continue;
                }
                let received = incoming.iter().map(|args| aliases.resolve(args[at]));
                let mut others = received.filter(|&arg| arg != param);
                if let Some(first) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                    aliases.0.resize(aliases.0.len().max(param.index() + 1), None);
                    aliases.0[param.index()] = Some(first);
                    changed = true;
                }
            }
        }
        if !changed {
            break;
        }
    }
    aliases
}

/// The arguments of each edge into a block that has parameters.
type Incoming<'a> = SmallVec<[&'a [Value]; 2]>;

fn incoming_args(function: &Function) -> Vec<Incoming<'_>> {
    let mut incoming = vec![Incoming::new(); function.blocks.len()];
    let edges = function.blocks.iter().flat_map(|block| block.exit.edges());
    for edge in edges.filter(|edge| !edge.args.is_empty()) {
        incoming[edge.to.index()].push(&edge.args[..]);
    }
    incoming
}

/// Marks from effects and branches, so that a cycle of parameters that feeds neither is dead.
fn find_live(
    function: &Function,
    incoming: &[Incoming],
    aliases: &Aliases,
    rules: &Program,
) -> Vec<bool> {
    let mut marks = Marks { live: vec![false; function.nodes.count()], todo: Vec::new(), aliases };
    let mut param_place = vec![(0u32, 0u32); function.nodes.count()];
    function[Function::ENTRY].params.iter().for_each(|&param| marks.need(param));
    for (id, block) in (0..).zip(&function.blocks) {
        for (at, param) in (0..).zip(&block.params) {
            param_place[param.index()] = (id, at);
        }
        let effects = block.body.iter().copied().filter(|&value| function[value].must_stay(rules));
        effects.chain(block.exit.operand()).for_each(|value| marks.need(value));
    }
    while let Some(value) = marks.todo.pop() {
        if function[value].op == Op::PARAM {
            let (block, at) = param_place[value.index()];
            incoming[block as usize].iter().for_each(|args| marks.need(args[at as usize]));
        }
        function[value].args.iter().for_each(|&arg| marks.need(arg));
    }
    marks.live
}

struct Marks<'a> {
    live: Vec<bool>,
    /// The live values whose operands are yet to be marked.
    todo: Vec<Value>,
    aliases: &'a Aliases,
}

impl Marks<'_> {
    #[inline]
    fn need(&mut self, value: Value) {
        let value = self.aliases.resolve(value);
        if !std::mem::replace(&mut self.live[value.index()], true) {
            self.todo.push(value);
        }
    }
}
