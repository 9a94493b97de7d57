//! Writes chosen terms into the output. Cranelift calls this elaboration.
//!
//! A term is written once for each region in which no earlier copy is visible, after those of its operands
//! that are not visible either. Nothing is hoisted:
//!
//! ```text
//! if c { store x + 1 }      writes x + 1 in the arm
//! store x + 1               the same term, but that arm has ended: writes it again
//! store x + 1               uses that copy
//! ```

use egg::Id;
use smallvec::SmallVec;

use super::Graph;
use super::scopes::EVERYWHERE;
use super::term::Term;
use crate::ir::{Node, Statement, Value, map_short};

impl Graph<'_> {
    /// Whether a value that is visible here holds the term.
    #[inline]
    pub(super) fn is_placed(&self, id: Id) -> bool {
        self.info(id).placed.is_some_and(|(region, _)| self.scopes.is_open(region))
    }

    /// Adds an instruction at the end of the current region.
    #[inline(always)]
    pub(super) fn append(&mut self, node: Node) -> Value {
        let (value, region) = (self.out.nodes.add(node), self.scopes.current());
        self.out[region].body.push(Statement::Node(value));
        value
    }

    /// A value of the output that holds the term here. Computes it, and its operands, if none does.
    #[inline]
    pub(super) fn place(&mut self, root: Id) -> Value {
        let first_new = self.out.nodes.count();
        self.serving(root, first_new).unwrap_or_else(|| self.compute(root, first_new))
    }

    /// The value that holds a term, if it can be used here. A `local` op must stand in the block
    /// that uses it, so only a copy from `first_new` on serves.
    #[inline]
    fn serving(&self, id: Id, first_new: usize) -> Option<Value> {
        let info = self.info(id);
        let (_, value) = info.placed.filter(|&(region, _)| self.scopes.is_open(region))?;
        (!info.is_local || value.index() >= first_new).then_some(value)
    }

    fn compute(&mut self, root: Id, first_new: usize) -> Value {
        // The users on the way down from the root. A chain of terms can be too long for recursion.
        let mut waiting: SmallVec<[Id; 16]> = SmallVec::new();
        let mut id = root;
        loop {
            let term = self.term(id);
            let mut missing = None;
            let args = map_short(&term.args, |arg| {
                self.serving(arg, first_new).unwrap_or_else(|| {
                    missing.get_or_insert(arg);
                    Value(0)
                })
            });
            if let Some(arg) = missing {
                waiting.push(std::mem::replace(&mut id, arg));
                continue;
            }
            let (&Term { op, flags, ty, imm, .. }, origin) = (term, self.info(id).origin);
            let node = Node { op, flags, ty, imm, args, origin };
            let (region, value) = if node.is_leaf() {
                (EVERYWHERE, self.out.nodes.add(node))
            } else {
                (self.scopes.current(), self.append(node))
            };
            self.info_mut(id).placed = Some((region, value));
            if !self.paths.is_empty() {
                self.sources.push((value, id));
            }
            let Some(user) = waiting.pop() else { return value };
            id = user;
        }
    }
}
