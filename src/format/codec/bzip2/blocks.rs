//! Decoding a bzip2 file from the middle, one block at a time.
//!
//! Blocks start with a 48-bit mark at any bit, and the same bits may occur inside a block. So a mark is
//! believed only if the block before it ends there or, at the start of a range, if what follows it
//! decodes with the right checksum. Passing over a damaged block in that way hides nothing: the reader
//! of the range before goes on into that block, and fails.

use std::io::{self, Cursor, Read};
use std::ops::Range;

use super::ahead::{Ahead, feed};
use super::bits::{BLOCK_MARK, Bits, END_MARK, MARK_BITS, MAX_BLOCK_BITS};
use crate::format::codec::names::{Codec, READ_SIZE};
use crate::format::source::Source;

const CRC_BITS: u64 = 32;
const HEADER_BITS: u64 = 32;

/// What comes next in the file, and at which bit.
#[derive(Clone, Copy)]
enum Next {
    /// The first sound block of the range.
    Search,
    Header(u64),
    Mark(u64),
    Nothing,
}

/// The plain bytes of the blocks that start in a range of the file, and then of all later blocks.
pub struct Bzip2Blocks<'a> {
    bits: Bits<'a>,
    ahead: Ahead,
    source: &'a dyn Source,
    /// In bits.
    range: Range<u64>,
    next: Next,
    /// The checksum of the current stream so far, if it was read from its start.
    stream_crc: Option<u32>,
    block: Cursor<Vec<u8>>,
    decoded: u64,
    range_length: Option<u64>,
}

impl<'a> Bzip2Blocks<'a> {
    /// `stored` reads `source` from `range.start` to its end.
    pub fn new(stored: Box<dyn Read + Send + 'a>, range: Range<u64>, source: &'a dyn Source) -> Self {
        Self {
            bits: Bits::new(stored, range.start),
            ahead: Ahead::default(),
            source,
            range: range.start.saturating_mul(8)..range.end.saturating_mul(8),
            next: if range.start == 0 { Next::Header(0) } else { Next::Search },
            stream_crc: None,
            block: Cursor::default(),
            decoded: 0,
            range_length: None,
        }
    }

    /// How many plain bytes the range's own blocks hold. Known by the time a later byte is read.
    pub fn range_length(&self) -> Option<u64> {
        self.range_length
    }

    fn search(&mut self) -> io::Result<Next> {
        let mut from = self.range.start;
        while from < self.range.end && self.bits.load(from + MARK_BITS)? {
            self.bits.forget_before(from);
            let until = self.range.end.min(from + 8 * READ_SIZE as u64);
            let Some(mark) = self.bits.find_mark(from..until)? else {
                from = until;
                continue;
            };
            if self.bits.number(mark, MARK_BITS)? == BLOCK_MARK
                && let Ok(end) = self.decode_block(mark)?
            {
                return Ok(Next::Mark(end));
            }
            self.block.get_mut().clear();
            from = mark + 1;
        }
        Ok(Next::Nothing)
    }

    fn read_header(&mut self, at: u64) -> io::Result<Next> {
        if at > 0 && !self.bits.load(at + 8)? {
            return Ok(Next::Nothing);
        }
        let header = (self.bits.number(at, HEADER_BITS)? as u32).to_be_bytes();
        if !matches!(header, [b'B', b'Z', b'h', b'1'..=b'9']) {
            return Err(Codec::Bzip2.damaged(at / 8, "no stream starts here"));
        }
        self.stream_crc = Some(0);
        Ok(Next::Mark(at + HEADER_BITS))
    }

    fn read_marked(&mut self, at: u64) -> io::Result<Next> {
        self.bits.forget_before(at);
        let mark = self.bits.number(at, MARK_BITS)?;
        let crc = self.bits.number(at + MARK_BITS, CRC_BITS)? as u32;
        match mark {
            BLOCK_MARK => {
                if at >= self.range.end {
                    self.range_length.get_or_insert(self.decoded);
                }
                self.stream_crc = self.stream_crc.map(|sum| sum.rotate_left(1) ^ crc);
                // A look at the start of a file costs one block.
                let spare = if self.decoded < READ_SIZE as u64 { 0 } else { self.source.spare_threads() };
                match self.ahead.take(&mut self.bits, at..self.range.end, spare, self.block.get_mut())? {
                    Some(end) => Ok(Next::Mark(end)),
                    None => self.decode_block(at)?.map(Next::Mark),
                }
            }
            END_MARK if self.stream_crc.is_none_or(|sum| sum == crc) => {
                Ok(Next::Header((at + MARK_BITS + CRC_BITS).next_multiple_of(8)))
            }
            END_MARK => Err(Codec::Bzip2.damaged(at / 8, "the stream's checksum is wrong")),
            _ => Err(Codec::Bzip2.damaged(at / 8, "no block starts here")),
        }
    }

    /// Decodes the block at bit `start`, and returns the bit at which it ends. The outer error is a
    /// failure to read the file, and the inner one a fault in the block.
    fn decode_block(&mut self, start: u64) -> io::Result<io::Result<u64>> {
        let damaged = |cause| Ok(Err(Codec::Bzip2.damaged(start / 8, cause)));
        let mut decoder = bzip2::Decompress::new(false);
        let mut aligned = b"BZh9".to_vec();
        let (mut fed, mut from) = (start, start + MARK_BITS);
        // The decoder gives nothing until it has a whole block, which tells a true mark from a false one.
        while let Some(mark) = self.bits.find_mark(from..start + MAX_BLOCK_BITS)? {
            fed = self.bits.copy_aligned(fed..mark, &mut aligned);
            if feed(&mut decoder, &aligned, self.block.get_mut(), usize::MAX).is_err() {
                return damaged("the block is invalid, or its checksum is wrong");
            }
            if !self.block.get_ref().is_empty() {
                return Ok(Ok(mark));
            }
            aligned.clear();
            from = mark + 1;
        }
        if self.bits.load(start + MAX_BLOCK_BITS)? {
            return damaged("the block has no end");
        }
        Ok(Err(self.bits.truncated()))
    }
}

impl Read for Bzip2Blocks<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 {
            self.decoded += self.block.position();
            self.block.set_position(0);
            self.block.get_mut().clear();
            self.next = match self.next {
                Next::Search => self.search()?,
                Next::Header(at) => self.read_header(at)?,
                Next::Mark(at) => self.read_marked(at)?,
                Next::Nothing => return Ok(0),
            };
        }
        self.block.read(out)
    }
}
