//! What the walk folds beyond [`Fold`]: pointers, function constants, and rules' ops on constants.

use smallvec::SmallVec;

use super::{Builder, known};
use crate::context::Context;
use crate::ir::eval::{self, Constant};
use crate::ir::{Effect, Fold, Node, Nodes, Op, Type, Value};
use crate::rewrite::Folder;

/// The result of an instruction on constants, if it has no effect and its result is defined.
pub fn evaluate(
    node: &Node,
    args: &[Constant],
    folder: &mut Folder<'_>,
    cx: Context<'_>,
) -> Option<Constant> {
    if node.op.is_core() {
        return eval::core(node.op, node.ty, args);
    }
    let foldable = cx.rules.op(node.op).effect <= Effect::Guarded && Constant::can_hold(node.ty);
    foldable.then(|| folder.fold(node, args))?
}

impl Builder<'_, '_> {
    /// A value that equals the node and is simpler, if there is one.
    pub(super) fn simplify(&mut self, node: &Node) -> Option<Value> {
        match (node.op, &node.args[..]) {
            (Op::ALLOCA, _) => self.fold_alloca(node),
            (Op::PTR_ADD, &[base, offset]) => self.fold_ptr_add(base, offset),
            (Op::LOAD, &[from]) => self.fold_load(from, node.ty),
            (Op::DEFINED, &[global]) => self.fold_defined(global),
            (Op::MEMCPY | Op::MEMSET, &[_, _, bytes]) => {
                (self.bits(bytes) == Some(0)).then(|| self.zero(Type::VOID))
            }
            (op, &[a, b]) if op.is_integer_comparison() && self.ty(a).is_pointer() => {
                self.compare_pointers(op, a, b)
            }
            _ => self.fold(node),
        }
    }
}

impl Fold for Builder<'_, '_> {
    fn nodes(&self) -> &Nodes {
        &self.out.nodes
    }

    fn int(&mut self, ty: Type, bits: u64) -> Value {
        self.number(ty, bits & ty.mask())
    }

    fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.add(Node::new(op, ty, args))
    }

    #[inline]
    fn evaluate(&mut self, node: &Node) -> Option<Value> {
        // Most instructions have an operand that is plainly no constant.
        let may_be_known = |&arg: &Value| matches!(self.out[arg].op, Op::CONST | Op::BUILD);
        node.args.iter().all(may_be_known).then(|| self.evaluate_known(node))?
    }
}

impl Builder<'_, '_> {
    fn evaluate_known(&mut self, node: &Node) -> Option<Value> {
        if let Some(result) = self.evaluate_integers(node) {
            return Some(result);
        }
        let mut args = SmallVec::<[Constant; 3]>::new();
        for &arg in &node.args {
            args.push(known(&self.out, arg)?);
        }
        let result = evaluate(node, &args, self.folder, self.cx)?;
        Some(self.constant(result))
    }
}
