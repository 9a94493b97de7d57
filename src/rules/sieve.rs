//! A test of a few instructions that tells most `simplify` rules from a term that they cannot match.
//!
//! `spv.IAdd` has five rules, and most sums match none. Each rule wants its first operands to be zero,
//! other constants, results of certain ops, or equal. Both the wish and the fact fit masks of bits.

use serde::{Deserialize, Serialize};

use crate::ir::Op;

/// What an operand may be: a bit for zero, one for other constants, and one for each op. Ops share bits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Kinds(u64);

impl Kinds {
    /// Anything.
    pub const ANY: Kinds = Kinds(u64::MAX);
    /// No bit set in any lane.
    pub const ZERO: Kinds = Kinds(1);
    /// Any other constant that is the same in every lane.
    pub const NONZERO: Kinds = Kinds(2);
    /// Either of those.
    pub const CONSTANT: Kinds = Kinds(3);
    /// The result of any op.
    pub const VALUE: Kinds = Kinds(!3);

    /// The result of this op.
    #[inline]
    pub fn of(op: Op) -> Kinds {
        Kinds(4 << (op.0 % 61))
    }

    #[inline]
    fn meet(self, other: Kinds) -> bool {
        self.0 & other.0 != 0
    }
}

/// What the first three operands of a term are, or what a rule wants them to be.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Operands {
    /// What each may be.
    pub kinds: [Kinds; 3],
    /// Whether the first equals the second, and whether the second equals the third.
    pub equal: [bool; 2],
}

impl Operands {
    /// The operands that pass every sieve.
    pub const ANY: Operands = Operands { kinds: [Kinds::ANY; 3], equal: [true; 2] };
}

/// What a rule asks of a term.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sieve {
    /// Its operands.
    pub wanted: Operands,
    /// Whether the first two may be swapped.
    pub commutes: bool,
    /// Whether any pattern of the rule names an op.
    pub looks_inside: bool,
}

impl Sieve {
    /// False only if the rule cannot match such operands.
    #[inline]
    pub fn passes(&self, given: &Operands) -> bool {
        // The outcome is hard to predict, so this takes no branch.
        let (Operands { kinds: [x, y, z], equal }, [a, b, c]) = (self.wanted, given.kinds);
        (x.meet(a) & y.meet(b) | self.commutes & x.meet(b) & y.meet(a))
            & z.meet(c)
            & (!equal[0] | given.equal[0])
            & (!equal[1] | given.equal[1])
    }
}
