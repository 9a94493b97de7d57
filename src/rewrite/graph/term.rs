//! The language of the e-graph.

use egg::{Id, Language};
use smallvec::SmallVec;

use crate::ir::{Flags, Op, Type};

/// An op on classes. Its type and its fast-math flags are part of its identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term {
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    pub imm: u64,
    /// Keeps apart terms that look equal but hold in different places.
    pub salt: u32,
    pub args: SmallVec<[Id; 4]>,
}

impl Language for Term {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Term) -> bool {
        let head = |term: &Term| (term.op, term.flags, term.ty, term.imm, term.salt, term.args.len());
        head(self) == head(other)
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}
