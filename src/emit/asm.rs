//! SPIR-V as text.

use rspirv::binary::Disassemble;

use crate::error::{Error, Result};

/// A module in the syntax that `spirv-as` reads.
pub fn disassemble(words: &[u32]) -> Result<String> {
    let module = rspirv::dr::load_words(words)
        .map_err(|error| Error::invalid("spirv", format!("the words are not SPIR-V: {error}")))?;
    Ok(module.disassemble() + "\n")
}
