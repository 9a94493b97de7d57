//! Bounds on what one module may ask of the readers.

use crate::error::{Limit, Result};

/// Abbreviations let a few bits stand for many fields, so the size of the input bounds nothing.
pub const FIELDS: Limit = Limit { what: "fields in a module's bitcode", max: 1 << 24 };
pub const TEXT: Limit = Limit { what: "bytes of LLVM text", max: 32 << 20 };
/// Four operands, or 32 bytes of a name, count as one item.
pub const ITEMS: Limit =
    Limit { what: "instructions, constants, types and metadata in a module", max: 1 << 21 };
pub const INITIALIZERS: Limit = Limit { what: "bytes in a module's initializers", max: 16 << 20 };
/// The readers recurse over these, and never deeper than this.
pub const NESTING: Limit =
    Limit { what: "levels of nesting in a type, a constant or metadata", max: 128 };

/// What has been used of a limit.
pub struct Budget {
    limit: Limit,
    spent: std::cell::Cell<usize>,
}

impl Budget {
    pub fn new(limit: Limit) -> Budget {
        Budget { limit, spent: 0.into() }
    }

    #[inline]
    pub fn spend(&self, amount: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(amount));
        self.limit.check(self.spent.get())
    }
}
