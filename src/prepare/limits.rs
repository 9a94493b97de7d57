//! The bounds on what one function may grow to, and on the work spent on it.

use crate::error::{Limit, Result};

/// The size of the flat function, before dead code is removed.
pub const VALUES: Limit = Limit { what: "values after inlining and unrolling", max: 1 << 20 };
/// The scalars and short vectors in one array, struct or wide vector that is used as a value.
pub const PARTS: Limit = Limit { what: "members in one aggregate value", max: 1 << 16 };
/// Instructions visited, and values passed along edges, over all rounds.
pub const STEPS: Limit = Limit { what: "steps of inlining and promotion", max: 1 << 24 };
/// Instructions run, and bytes written, by all constructors.
pub const CONSTRUCTOR_STEPS: Limit = Limit { what: "steps in constructors", max: 1 << 22 };

/// Counts work against a limit.
#[derive(Debug)]
pub struct Work {
    limit: Limit,
    spent: usize,
}

impl Work {
    pub fn new(limit: Limit) -> Work {
        Work { limit, spent: 0 }
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.spent = self.spent.saturating_add(steps);
        self.limit.check(self.spent)
    }
}
