//! LLVM's bitstream: nested blocks of records, which abbreviations pack into bits.

use std::rc::Rc;

use super::malformed;
use crate::air::limits::Budget;
use crate::error::Result;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
/// Blocks with higher ids are never opened, so their shared abbreviations are not kept.
const BLOCK_IDS: usize = 32;

/// A position in a run of bits. Past the end it reads zeros, which the caller checks for once.
pub struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Bits<'a> {
        Bits { bytes, at: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => rest.iter().rfold(0, |high, &low| high << 8 | u64::from(low)),
        };
        word >> (self.at % 8)
    }

    /// `width` is at most 32.
    #[inline(always)]
    fn fixed(&mut self, width: u8) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.at += usize::from(width);
        value
    }

    /// A number in chunks of `width` bits, from 1 to 32. Bits past the 64th are dropped.
    #[inline(always)]
    pub fn variable(&mut self, width: u8) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & (more - 1), 0u32);
        while chunk & more != 0 {
            chunk = self.fixed(width);
            shift = shift.saturating_add(u32::from(width) - 1);
            value |= (chunk & (more - 1)).unbounded_shl(shift);
        }
        value
    }

    /// The fields of a record that has no abbreviation, which is most of a module. Nearly all take one
    /// or two chunks of six bits, so one load serves several.
    fn six_bit_fields(&mut self, fields: &mut [u64]) {
        let (mut word, mut left) = (0, 0);
        for field in fields {
            if left < 12 {
                (word, left) = (self.peek(), 64 - self.at % 8);
            }
            // A chunk has five bits of the number, and above them whether another follows.
            let (low, high) = (word & 63, (word >> 6) & 63);
            let is_long = low >> 5;
            if is_long & (high >> 5) != 0 {
                (*field, left) = (self.variable(6), 0);
                continue;
            }
            *field = (low & 31) | ((high << 5) * is_long);
            let width = 6 << is_long;
            (word, left, self.at) = (word >> width, left - width, self.at + width);
        }
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Scalar) -> u64 {
        match encoding {
            Scalar::Literal(value) => value,
            Scalar::Fixed(width) => self.fixed(width),
            Scalar::Variable(width) => self.variable(width),
            Scalar::Char6 => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    /// Whole bytes, with padding to 32 bits on both sides.
    fn aligned(&mut self, length: u64) -> Result<&'a [u8]> {
        let start = self.at.next_multiple_of(32) / 8;
        let bytes = self.bytes.get(start..).and_then(|rest| rest.get(..length.try_into().ok()?));
        let bytes = bytes.ok_or_else(|| malformed("a block is cut short"))?;
        self.at = (start + bytes.len()).next_multiple_of(4) * 8;
        Ok(bytes)
    }

    /// A count of things that take at least a bit each.
    #[inline(always)]
    fn count(&mut self, width: u8) -> Result<usize> {
        match self.variable(width) {
            count if count <= (self.bytes.len() * 8).saturating_sub(self.at) as u64 => {
                Ok(count as usize)
            }
            _ => Err(malformed("a record is longer than its block")),
        }
    }
}

#[derive(Clone, Copy)]
enum Scalar {
    Literal(u64),
    Fixed(u8),
    Variable(u8),
    Char6,
}

/// The layout of a record: its code and leading fields, then perhaps an array or a blob.
struct Abbreviation {
    scalars: Vec<Scalar>,
    array: Option<Scalar>,
    blob: bool,
}

/// A block that has not been looked into.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub id: u64,
    width: u8,
    bytes: &'a [u8],
}

impl<'a> Block<'a> {
    /// The stream after its magic number, which is read like a block with no end.
    pub fn outermost(bytes: &'a [u8]) -> Block<'a> {
        Block { id: u64::MAX, width: 2, bytes }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

pub enum Entry<'a> {
    /// A record with this code. Its fields are in the cursor.
    Record(u64),
    /// A block, which the cursor has passed over.
    Block(Block<'a>),
}

/// What all blocks of a stream share.
pub struct Stream<'s> {
    abbreviations: [Vec<Rc<Abbreviation>>; BLOCK_IDS],
    fields: &'s Budget,
}

impl<'s> Stream<'s> {
    pub fn new(fields: &'s Budget) -> Stream<'s> {
        Stream { abbreviations: Default::default(), fields }
    }

    pub fn open<'a>(&self, block: Block<'a>) -> Result<Cursor<'s, 'a>> {
        let shared = usize::try_from(block.id).ok().and_then(|id| self.abbreviations.get(id));
        let abbreviations = shared.cloned().unwrap_or_default();
        self.fields.spend(abbreviations.len())?;
        Ok(Cursor {
            bits: Bits::new(block.bytes),
            width: block.width,
            abbreviations,
            budget: self.fields,
            fields: Vec::with_capacity(64),
            blob: &[],
        })
    }

    /// Reads the block that defines abbreviations for other blocks.
    pub fn share_abbreviations(&mut self, block: Block<'_>) -> Result<()> {
        let mut cursor = self.open(block)?;
        let mut target = None;
        loop {
            let entry = cursor.next()?;
            let defined = cursor.abbreviations.drain(..);
            if let Some(shared) = target.and_then(|id: usize| self.abbreviations.get_mut(id)) {
                shared.extend(defined);
            }
            match entry {
                None => return Ok(()),
                Some(Entry::Record(1)) => target = cursor.fields.first().map(|&id| id as usize),
                Some(_) => {}
            }
        }
    }
}

/// A position in one block.
pub struct Cursor<'s, 'a> {
    bits: Bits<'a>,
    width: u8,
    abbreviations: Vec<Rc<Abbreviation>>,
    budget: &'s Budget,
    /// The fields of the last record.
    pub fields: Vec<u64>,
    /// The blob of the last record.
    pub blob: &'a [u8],
}

impl<'a> Cursor<'_, 'a> {
    /// The next entry, or `None` at the block's end.
    pub fn next(&mut self) -> Result<Option<Entry<'a>>> {
        self.fields.clear();
        self.blob = &[];
        let code = loop {
            match self.bits.fixed(self.width) {
                0 => return Ok(None),
                1 => return self.block().map(|block| Some(Entry::Block(block))),
                2 => self.define_abbreviation()?,
                3 => {
                    let code = self.bits.variable(6);
                    let count = self.bits.count(6)?;
                    self.budget.spend(1 + count)?;
                    self.fields.resize(count, 0);
                    self.bits.six_bit_fields(&mut self.fields);
                    break code;
                }
                id => break self.abbreviated(id as usize - 4)?,
            }
        };
        if self.bits.at > self.bits.bytes.len() * 8 {
            return Err(malformed("a record is longer than its block"));
        }
        Ok(Some(Entry::Record(code)))
    }

    /// The code of the next record, passing over any blocks.
    pub fn record(&mut self) -> Result<Option<u64>> {
        loop {
            match self.next()? {
                Some(Entry::Block(_)) => {}
                Some(Entry::Record(code)) => return Ok(Some(code)),
                None => return Ok(None),
            }
        }
    }

    fn block(&mut self) -> Result<Block<'a>> {
        let (id, width) = (self.bits.variable(8), self.bits.variable(4));
        if !(2..=32).contains(&width) {
            return Err(malformed("a block's codes have an impossible width"));
        }
        self.bits.aligned(0)?;
        let words = self.bits.fixed(32);
        Ok(Block { id, width: width as u8, bytes: self.bits.aligned(words * 4)? })
    }

    fn define_abbreviation(&mut self) -> Result<()> {
        let wrong = || malformed("an abbreviation is not well formed");
        let count = self.bits.count(5)?;
        self.budget.spend(16 + 2 * count)?;
        let (mut scalars, mut is_array, mut blob) = (Vec::with_capacity(count), false, false);
        for after in (0..count).rev() {
            if self.bits.fixed(1) == 1 {
                scalars.push(Scalar::Literal(self.bits.variable(8)));
                continue;
            }
            match self.bits.fixed(3) {
                encoding @ (1 | 2) => scalars.push(match self.bits.variable(5) {
                    0 => Scalar::Literal(0),
                    width @ ..=32 if encoding == 1 => Scalar::Fixed(width as u8),
                    width @ ..=32 => Scalar::Variable(width as u8),
                    _ => return Err(wrong()),
                }),
                3 if after == 1 => is_array = true,
                4 => scalars.push(Scalar::Char6),
                5 if after == 0 && !is_array => blob = true,
                _ => return Err(wrong()),
            }
        }
        let array = if is_array { scalars.pop() } else { None };
        if scalars.is_empty() {
            return Err(wrong());
        }
        self.abbreviations.push(Rc::new(Abbreviation { scalars, array, blob }));
        Ok(())
    }

    fn abbreviated(&mut self, index: usize) -> Result<u64> {
        let Some(layout) = self.abbreviations.get(index) else {
            return Err(malformed("a record uses an abbreviation that is not defined"));
        };
        self.budget.spend(layout.scalars.len())?;
        let code = self.bits.scalar(layout.scalars[0]);
        self.fields.extend(layout.scalars[1..].iter().map(|&field| self.bits.scalar(field)));
        if let Some(element) = layout.array {
            let count = self.bits.count(6)?;
            self.budget.spend(count)?;
            self.fields.extend((0..count).map(|_| self.bits.scalar(element)));
        } else if layout.blob {
            let length = self.bits.variable(6);
            self.blob = self.bits.aligned(length)?;
        }
        Ok(code)
    }
}

/// The fields of a record that are still to be read.
pub struct Record<'r>(pub &'r [u64]);

impl Record<'_> {
    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(|| malformed("a record has too few fields"))
    }

    /// The next field as the number of a value, a block or a piece of metadata.
    #[inline]
    pub fn id(&mut self) -> Result<u32> {
        self.next().map(id)
    }

    /// The remaining fields as characters.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().map(|&field| field as u8).collect()
    }

    /// Whether the remaining fields are these characters.
    pub fn spells(&self, text: &str) -> bool {
        self.0.iter().copied().eq(text.bytes().map(u64::from))
    }
}

/// A field as an index. One that is too large stays out of range.
pub fn id(field: u64) -> u32 {
    field.try_into().unwrap_or(u32::MAX)
}

/// A number whose sign is in its lowest bit. Negative zero is the most negative number.
pub fn signed(field: u64) -> u64 {
    match field {
        1 => 1 << 63,
        _ if field & 1 == 1 => (field >> 1).wrapping_neg(),
        _ => field >> 1,
    }
}
