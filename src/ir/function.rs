//! A function: its values, and the control-flow graph that orders them.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use smallvec::SmallVec;

use super::{BlockId, Flags, GlobalId, Imm, Op, Type, Value, VariableId};

/// The operands of a node, or the arguments of an edge.
pub type Args = SmallVec<[Value; 4]>;

/// A short list as a `SmallVec`. Its own `clone` goes item by item and its `from_slice` calls `memcpy`,
/// and nodes and terms are copied often enough for that to show in a profile.
#[inline]
pub fn short_list<T: Copy>(items: &[T]) -> SmallVec<[T; 4]> {
    map_short(items, |item| item)
}

/// The same for what `map` makes of each item. Pushing them one by one would be slow too: a processor
/// stalls when it moves a list in wide loads right after it was written in narrow stores.
#[inline(always)]
pub fn map_short<T: Copy, U: Copy>(items: &[T], mut map: impl FnMut(T) -> U) -> SmallVec<[U; 4]> {
    match *items {
        [] => SmallVec::new(),
        [a] => SmallVec::from_buf_and_len([map(a); 4], 1),
        [a, b] => {
            let (a, b) = (map(a), map(b));
            SmallVec::from_buf_and_len([a, b, b, b], 2)
        }
        [a, b, c] => {
            let (a, b, c) = (map(a), map(b), map(c));
            SmallVec::from_buf_and_len([a, b, c, c], 3)
        }
        _ => items.iter().map(|&item| map(item)).collect(),
    }
}

/// An instruction, a constant or a parameter.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// Its fast-math flags and other marks.
    pub flags: Flags,
    /// The type of its result.
    pub ty: Type,
    /// What it names or holds beside its operands.
    pub imm: Imm,
    /// Its operands.
    pub args: Args,
    /// One more than the number of the rule that made it, or 0. Passes that copy a node keep this.
    pub origin: u32,
}

impl Clone for Node {
    #[inline]
    fn clone(&self) -> Node {
        Node { args: short_list(&self.args), ..*self }
    }
}

impl Node {
    /// A node with no flags and no immediate.
    #[inline]
    pub fn new(op: Op, ty: Type, args: &[Value]) -> Node {
        Node { op, flags: Flags::NONE, ty, imm: Imm::None, args: short_list(args), origin: 0 }
    }

    /// The same node with this immediate.
    #[inline]
    pub fn with_imm(self, imm: impl Into<Imm>) -> Node {
        Node { imm: imm.into(), ..self }
    }

    /// A constant of this type from the low bits of `bits`.
    #[inline]
    pub fn constant(ty: Type, bits: u64) -> Node {
        Node::new(Op::CONST, ty, &[]).with_imm(Imm::of_bits(bits & ty.mask()))
    }

    /// The leaf for a variable of the shader.
    pub fn variable(ty: Type, variable: VariableId) -> Node {
        Node::new(Op::VARIABLE, ty, &[]).with_imm(variable)
    }

    /// The leaf for the address of a global.
    pub fn global(ty: Type, global: GlobalId) -> Node {
        Node::new(Op::GLOBAL, ty, &[]).with_imm(global)
    }

    /// Whether the node belongs to no block and can be used anywhere. Constant vectors and constant
    /// expressions are not leaves: they are instructions.
    #[inline]
    pub fn is_leaf(&self) -> bool {
        matches!(self.op, Op::CONST | Op::UNDEF | Op::GLOBAL | Op::VARIABLE)
    }
}

/// The values of a function.
#[derive(Clone, Debug, Default)]
pub struct Nodes(pub Vec<Node>);

impl Nodes {
    /// Adds a node. The caller lists it in a block unless it is a leaf or a parameter.
    #[inline(always)]
    pub fn add(&mut self, node: Node) -> Value {
        self.0.push(node);
        Value(self.0.len() as u32 - 1)
    }

    /// Adds a constant.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.add(Node::constant(ty, bits))
    }

    /// Adds a parameter, for the caller to give to a block or a statement.
    pub fn param(&mut self, ty: Type) -> Value {
        self.add(Node::new(Op::PARAM, ty, &[]))
    }

    /// The bits of a constant, or of each lane of a splat.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        (self[value].op == Op::CONST).then_some(self[value].imm.bits())
    }

    /// How many values there are, unused ones included.
    #[inline]
    pub fn count(&self) -> usize {
        self.0.len()
    }
}

impl Index<Value> for Nodes {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.0[value.index()]
    }
}

impl IndexMut<Value> for Nodes {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.0[value.index()]
    }
}

/// A way into a block. The arguments become the block's parameters, in place of phis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Edge {
    pub to: BlockId,
    pub args: Args,
}

impl Edge {
    /// An edge with these arguments.
    #[inline]
    pub fn new(to: BlockId, args: &[Value]) -> Edge {
        Edge { to, args: short_list(args) }
    }
}

/// How a block ends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Exit {
    Jump(Edge),
    /// Takes the first edge if the condition holds.
    Branch {
        condition: Value,
        edges: [Edge; 2],
    },
    /// Takes `edges[i]` if the selector's bits equal `cases[i]`, else the last edge.
    Switch {
        selector: Value,
        cases: Vec<u64>,
        edges: Vec<Edge>,
    },
    Return(Option<Value>),
    #[default]
    Unreachable,
}

impl Exit {
    /// The outgoing edges.
    #[inline]
    pub fn edges(&self) -> &[Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_ref(edge),
            Exit::Branch { edges, .. } => edges,
            Exit::Switch { edges, .. } => edges,
            Exit::Return(_) | Exit::Unreachable => &[],
        }
    }

    /// The outgoing edges, to change.
    #[inline]
    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_mut(edge),
            Exit::Branch { edges, .. } => edges,
            Exit::Switch { edges, .. } => edges,
            Exit::Return(_) | Exit::Unreachable => &mut [],
        }
    }

    /// The condition, the selector or the returned value.
    #[inline]
    pub fn operand(&self) -> Option<Value> {
        match *self {
            Exit::Branch { condition: value, .. } | Exit::Switch { selector: value, .. } => {
                Some(value)
            }
            Exit::Return(value) => value,
            Exit::Jump(_) | Exit::Unreachable => None,
        }
    }

    /// Replaces every value used, edge arguments included.
    pub fn map_values(&mut self, mut replace: impl FnMut(Value) -> Value) {
        if let Exit::Branch { condition: value, .. }
        | Exit::Switch { selector: value, .. }
        | Exit::Return(Some(value)) = self
        {
            *value = replace(*value);
        }
        for arg in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args) {
            *arg = replace(*arg);
        }
    }
}

/// What the source asked of the loop that a block's exit closes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Unroll {
    #[default]
    Unspecified,
    Always,
    Never,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Block {
    pub params: Vec<Value>,
    pub body: Vec<Value>,
    pub exit: Exit,
    pub unroll: Unroll,
}

/// How a block ended, while a pass writes its body anew.
pub struct Tail(Exit, Unroll);

/// A function in SSA form. One without blocks is only declared.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Function {
    pub name: String,
    pub params: Vec<Type>,
    pub result: Type,
    pub nodes: Nodes,
    /// The first block is the entry: it takes the function's parameters, and no edge leads to it.
    pub blocks: Vec<Block>,
    /// Where instructions were written, if the input says. Passes do not keep it up to date.
    pub lines: Vec<(Value, SourceLine)>,
}

/// A place in a shader's source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

impl Function {
    /// The entry block.
    pub const ENTRY: BlockId = BlockId(0);

    /// A declaration.
    #[inline]
    pub fn new(name: impl Into<String>, params: Vec<Type>, result: Type) -> Function {
        let (nodes, blocks, lines) = Default::default();
        Function { name: name.into(), params, result, nodes, blocks, lines }
    }

    /// Adds an empty block.
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Gives a block one more parameter.
    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.nodes.param(ty);
        self[block].params.push(param);
        param
    }

    /// Adds a node at the end of a block.
    #[inline(always)]
    pub fn append(&mut self, block: BlockId, node: Node) -> Value {
        let value = self.nodes.add(node);
        self[block].body.push(value);
        value
    }

    /// Empties a block that a pass is about to write anew, and gives its body and how it ended.
    pub fn reopen(&mut self, block: BlockId) -> (Vec<Value>, Tail) {
        let Block { body, exit, unroll, .. } = &mut self[block];
        let body = std::mem::replace(body, Vec::with_capacity(body.len()));
        (body, Tail(std::mem::take(exit), std::mem::take(unroll)))
    }

    /// Ends a block as a [reopened](Function::reopen) one did. It is another block if the pass has
    /// written a branch in between.
    pub fn close(&mut self, block: BlockId, Tail(exit, unroll): Tail) {
        let block = &mut self[block];
        (block.exit, block.unroll) = (exit, unroll);
    }

    /// Every value that a block's body and exit use, once for each use.
    pub fn uses<'a>(&'a self, block: &'a Block) -> impl Iterator<Item = Value> + 'a {
        let operands = block.body.iter().flat_map(|&value| &self[value].args);
        let passed = block.exit.edges().iter().flat_map(|edge| &edge.args);
        operands.chain(passed).copied().chain(block.exit.operand())
    }

    /// Renumbers the values in the order of their blocks, and drops those that nothing lists or uses.
    pub fn compact(mut self) -> Function {
        const UNSEEN: Value = Value(u32::MAX);
        let old = std::mem::take(&mut self.nodes);
        let (mut order, mut renamed) = (Vec::with_capacity(old.count()), vec![UNSEEN; old.count()]);
        let mut rename = |value: Value| {
            let new = &mut renamed[value.index()];
            if *new == UNSEEN {
                *new = Value(order.len() as u32);
                order.push(&old[value]);
            }
            *new
        };
        for block in &mut self.blocks {
            for value in block.params.iter_mut().chain(&mut block.body) {
                old[*value].args.iter().for_each(|&arg| _ = rename(arg));
                *value = rename(*value);
            }
            block.exit.map_values(&mut rename);
        }
        let copy =
            |node: &Node| Node { args: map_short(&node.args, |arg| renamed[arg.index()]), ..*node };
        // The next pass adds values of its own.
        let mut nodes = Nodes(Vec::with_capacity(2 * order.len()));
        nodes.0.extend(order.into_iter().map(copy));
        Function { nodes, ..self }
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut seen = vec![false; self.blocks.len()];
        let mut path = Vec::new();
        if let Some(entry) = seen.first_mut() {
            *entry = true;
            path.push((Function::ENTRY, self[Function::ENTRY].exit.edges().iter()));
        }
        while let Some((block, edges)) = path.last_mut() {
            match edges.rfind(|edge| !seen[edge.to.index()]) {
                Some(edge) => {
                    seen[edge.to.index()] = true;
                    path.push((edge.to, self[edge.to].exit.edges().iter()));
                }
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }
}

impl Index<Value> for Function {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

impl Index<BlockId> for Function {
    type Output = Block;

    #[inline]
    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl IndexMut<BlockId> for Function {
    #[inline]
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}
