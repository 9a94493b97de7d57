//! Instructions as words.

use smallvec::SmallVec;
use spirv::Op;

/// A result id.
pub type Id = u32;
/// The operands of one instruction.
pub type Words = SmallVec<[u32; 8]>;

/// The id of the entry point.
pub const MAIN: Id = 1;

/// Instructions in order.
#[derive(Default)]
pub struct Section {
    pub words: Vec<u32>,
    /// The words of its longest instruction.
    pub longest: usize,
}

impl Section {
    pub fn put(&mut self, op: Op, operands: &[u32]) {
        self.put_parts(op as u32, &[], operands);
    }

    #[inline]
    pub fn put_parts(&mut self, opcode: u32, head: &[u32], rest: &[u32]) {
        let length = 1 + head.len() + rest.len();
        self.longest = self.longest.max(length);
        self.words.push((length as u32) << 16 | opcode);
        // These are too few words for `memcpy` to pay.
        head.iter().chain(rest).for_each(|&word| self.words.push(word));
    }
}

/// A string as SPIR-V's literal words.
pub fn string(text: &str) -> Words {
    let mut words: Words = smallvec::smallvec![0; text.len() / 4 + 1];
    for (at, byte) in text.bytes().enumerate() {
        words[at / 4] |= u32::from(byte) << (at % 4 * 8);
    }
    words
}
