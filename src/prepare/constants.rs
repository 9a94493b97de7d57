//! Function constants, and the constructors that derive other globals from them.

use crate::error::Result;
use crate::ir::Module;

/// What the function constants decided.
#[derive(Clone, Debug, Default)]
pub struct Constants {}

impl Constants {
    /// The integer that a predicate or slot global holds after the constructors.
    pub fn value(&self, module: &Module, global: u32) -> Result<u64> {
        let bytes = module.globals[global as usize].bytes.as_deref().unwrap_or_default();
        Ok(bytes.iter().take(8).rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Whether the argument or output with this predicate global exists.
    pub fn enabled(&self, module: &Module, predicate: u32) -> Result<bool> {
        Ok(self.value(module, predicate)? != 0)
    }
}
