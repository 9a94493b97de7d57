//! Appends instructions to the function being written, in the simplest form that they have.

mod address;
mod bits;
mod call;
mod fold;
mod split;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Constants;
use super::limits::Work;
use crate::context::Context;
use crate::ir::eval::Constant;
use crate::ir::{
    Args, BlockId, Fold, Function, Global, Imm, Node, Op, Type, Types, Value, short_list,
};
use crate::rewrite::Folder;
pub use address::narrow_alignment;
pub use bits::Piece;
pub use call::{numbers_in, packed};
pub use fold::evaluate;
pub use split::{is_split, is_wide};

/// The constant that a value is: a leaf, or a short vector of leaves.
#[inline]
pub fn known(function: &Function, value: Value) -> Option<Constant> {
    let node = &function[value];
    let lanes = node.args.iter().map(|&lane| function.nodes.as_constant(lane));
    match node.op {
        Op::CONST | Op::BUILD if node.ty.bits() > 64 => None,
        Op::CONST => Some(Constant::splat(node.ty, node.imm.bits())),
        Op::BUILD => Constant::collect(node.ty, lanes),
        _ => None,
    }
}

/// The function being written, and what is needed to fold its instructions.
pub struct Builder<'a, 'c> {
    pub cx: Context<'c>,
    pub types: &'a mut Types,
    pub work: &'a mut Work,
    pub out: Function,
    /// Where instructions go.
    pub block: BlockId,
    /// The origin of the instruction being copied, for those that are made in its place.
    pub origin: u32,
    pub globals: &'a mut Vec<Global>,
    constants: &'a Constants,
    folder: &'a mut Folder<'c>,
    numbers: FxHashMap<(Type, u64), Value>,
    /// The leaves that are no constants.
    leaves: FxHashMap<(Op, Type, Imm), Value>,
    allocas: Vec<Value>,
    layouts: FxHashMap<Type, Rc<split::Layout>>,
}

impl<'a, 'c> Builder<'a, 'c> {
    pub fn new(
        cx: Context<'c>,
        types: &'a mut Types,
        globals: &'a mut Vec<Global>,
        constants: &'a Constants,
        folder: &'a mut Folder<'c>,
        work: &'a mut Work,
    ) -> Self {
        Builder {
            cx,
            types,
            work,
            out: Function::new("", Vec::new(), Type::VOID),
            block: Function::ENTRY,
            origin: 0,
            globals,
            constants,
            folder,
            numbers: FxHashMap::default(),
            leaves: FxHashMap::default(),
            allocas: Vec::new(),
            layouts: FxHashMap::default(),
        }
    }

    /// Starts the copy of a function, and gives its parameters.
    pub fn start(&mut self, source: &Function) -> Args {
        let result = packed(source.result, self.types).unwrap_or(source.result);
        self.out = Function::new(&source.name, Vec::new(), result);
        self.out.nodes.0.reserve(source.nodes.count());
        self.block = self.out.add_block();
        source.params.iter().map(|&ty| self.parameter(ty)).collect()
    }

    /// Takes the function that was written.
    pub fn finish(&mut self) -> Function {
        self.out[Function::ENTRY].body.splice(..0, self.allocas.drain(..));
        self.numbers.clear();
        self.leaves.clear();
        std::mem::replace(&mut self.out, Function::new("", Vec::new(), Type::VOID))
    }

    /// Adds an instruction whose operands and result are not [split](is_split).
    #[inline]
    pub fn add(&mut self, node: Node) -> Value {
        self.simplify(&node).unwrap_or_else(|| self.append(&node))
    }

    fn append(&mut self, node: &Node) -> Value {
        let args = short_list(&node.args);
        self.out.append(self.block, Node { origin: self.origin, args, ..*node })
    }

    /// The copy of a leaf. Equal leaves are one value, and what is undefined is zero.
    pub fn leaf(&mut self, node: &Node) -> Value {
        if matches!(node.op, Op::CONST | Op::UNDEF) || is_split(node.ty) {
            return self.number(node.ty, node.imm.bits());
        }
        let (&Node { op, ty, imm, .. }, nodes) = (node, &mut self.out.nodes);
        let new = || nodes.add(Node::new(op, ty, &[]).with_imm(imm));
        *self.leaves.entry((op, ty, imm)).or_insert_with(new)
    }

    /// The constant with these bits in each lane.
    #[inline]
    fn number(&mut self, ty: Type, bits: u64) -> Value {
        self.numbers.get(&(ty, bits)).copied().unwrap_or_else(|| self.new_number(ty, bits))
    }

    fn new_number(&mut self, ty: Type, bits: u64) -> Value {
        if is_split(ty) {
            let count = if bits == 0 { 0 } else { ty.lanes() as usize };
            let lanes = (0..count).map(|_| self.int(ty.element(), bits)).collect();
            return self.whole(ty, lanes);
        }
        let value = self.out.nodes.add(Node::new(Op::CONST, ty, &[]).with_imm(Imm::of_bits(bits)));
        self.numbers.insert((ty, bits), value);
        value
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        self.int(ty, 0)
    }

    fn constant(&mut self, constant: Constant) -> Value {
        if let Some(bits) = constant.as_splat() {
            return self.int(constant.ty, bits);
        }
        let args = constant.bits().map(|bits| self.int(constant.ty.element(), bits)).collect();
        self.append(&Node { args, ..Node::new(Op::BUILD, constant.ty, &[]) })
    }
}
