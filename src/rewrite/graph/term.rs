//! The language of the e-graph.

use std::hash::{Hash, Hasher};

use egg::{Id, Language};
use smallvec::SmallVec;

use crate::ir::{Flags, Imm, Op, Type, short_list};

/// An op on classes. Its type and its fast-math flags are part of its identity.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Term {
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    pub imm: Imm,
    /// Keeps apart terms that look equal but are not, such as two loads with a store between them.
    pub version: u32,
    pub args: SmallVec<[Id; 4]>,
}

impl Term {
    /// A term with no operands yet.
    pub fn new(op: Op, ty: Type, imm: Imm) -> Term {
        Term { op, flags: Flags::NONE, ty, imm, version: 0, args: SmallVec::new() }
    }
}

/// egg clones and hashes each new term several times, and the derived forms go field by field.
impl Clone for Term {
    #[inline]
    fn clone(&self) -> Term {
        Term { args: short_list(&self.args), ..*self }
    }
}

impl Hash for Term {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(
            u64::from(self.op.0) << 48
                ^ self.ty.to_raw() << 24
                ^ u64::from(self.version)
                ^ u64::from(self.flags.0) << 56,
        );
        self.imm.hash(state);
        self.args.iter().for_each(|arg| arg.hash(state));
    }
}

impl Language for Term {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Term) -> bool {
        let head =
            |term: &Term| (term.op, term.flags, term.ty, term.imm, term.version, term.args.len());
        head(self) == head(other)
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}
