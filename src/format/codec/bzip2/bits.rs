//! A bzip2 file as bits, and the marks among them.

use std::io::{self, Read};
use std::ops::Range;

use crate::format::codec::names::{Codec, READ_SIZE};

pub const BLOCK_MARK: u64 = 0x3141_5926_5359;
pub const END_MARK: u64 = 0x1772_4538_5090;
pub const MARK_BITS: u64 = 48;
/// Above 900,000 symbols of 20 bits and their tables.
pub const MAX_BLOCK_BITS: u64 = 8 * (3 << 20);

/// A bit for each pair of bytes that can follow the byte in which a mark starts.
static MAY_FOLLOW: [u64; 1 << 10] = {
    let (mut pairs, mut index) = ([0; 1 << 10], 0);
    while index < 16 {
        let mark = if index < 8 { BLOCK_MARK } else { END_MARK };
        let pair = (mark >> (24 + index % 8)) as u16 as usize;
        pairs[pair / 64] |= 1 << (pair % 64);
        index += 1;
    }
    pairs
};

/// A stretch of a file, addressed by the file's bits.
pub struct Bits<'a> {
    stored: Box<dyn Read + Send + 'a>,
    held: Vec<u8>,
    /// Of the first held byte.
    offset: u64,
}

impl<'a> Bits<'a> {
    /// `stored` reads from the byte `offset` on.
    pub fn new(stored: Box<dyn Read + Send + 'a>, offset: u64) -> Self {
        Self { stored, held: Vec::new(), offset }
    }

    fn end(&self) -> u64 {
        8 * (self.offset + self.held.len() as u64)
    }

    fn index(&self, bit: u64) -> usize {
        (bit / 8 - self.offset) as usize
    }

    pub fn truncated(&self) -> io::Error {
        Codec::Bzip2.truncated(self.end() / 8)
    }

    /// Holds all bits before `end`, or returns false if the file is shorter.
    pub fn load(&mut self, end: u64) -> io::Result<bool> {
        while self.end() < end {
            if self.stored.by_ref().take(READ_SIZE as u64).read_to_end(&mut self.held)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn forget_before(&mut self, bit: u64) {
        let count = self.index(bit);
        if count >= READ_SIZE {
            self.held.drain(..count);
            self.offset += count as u64;
        }
    }

    /// The 64 bits from the start of the byte that holds `bit`, with zeros for any that are not held.
    fn word(&self, bit: u64) -> u64 {
        let rest = &self.held[self.index(bit)..];
        u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        }))
    }

    pub fn number(&mut self, at: u64, width: u64) -> io::Result<u64> {
        if !self.load(at + width)? {
            return Err(self.truncated());
        }
        Ok(self.word(at) << (at % 8) >> (64 - width))
    }

    /// The first bit in `range` at which either mark starts.
    pub fn find_mark(&mut self, range: Range<u64>) -> io::Result<Option<u64>> {
        let may_start_mark = |bytes: &[u8]| {
            let pair = usize::from(u16::from_be_bytes([bytes[1], bytes[2]]));
            MAY_FOLLOW[pair / 64] >> (pair % 64) & 1 != 0
        };
        let mut byte = range.start / 8 * 8;
        while byte < range.end && (self.load(byte + 64)? || byte + MARK_BITS <= self.end()) {
            let rest = &self.held[self.index(byte)..];
            let passed = rest.windows(3).position(may_start_mark).unwrap_or(rest.len() - 2);
            if passed > 0 {
                byte += 8 * passed as u64;
                continue;
            }
            let word = self.word(byte);
            for shift in 0..8 {
                let at = byte + shift;
                if matches!(word << shift >> (64 - MARK_BITS), BLOCK_MARK | END_MARK)
                    && range.contains(&at)
                    && at + MARK_BITS <= self.end()
                {
                    return Ok(Some(at));
                }
            }
            byte += 8;
        }
        Ok(None)
    }

    /// Appends the bits of `range`, and up to 7 more to fill a byte. Returns the bit after the last.
    /// At least 16 bits after the range must be held.
    pub fn copy_aligned(&self, range: Range<u64>, out: &mut Vec<u8>) -> u64 {
        let count = range.end.saturating_sub(range.start).div_ceil(8);
        let shift = range.start % 8;
        let pairs = self.held[self.index(range.start)..].windows(2).take(count as usize);
        out.extend(pairs.map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) << shift >> 8) as u8));
        range.start + 8 * count
    }
}
