//! Reading the records of a segment in order.

use std::io;
use std::ops::Range;
use std::sync::mpsc::Receiver;

use bytes::Bytes;

use super::freeing::Freeing;
use super::held::Held;
use super::layout::{Header, LONG_HEADER, Record};
use super::packed::{BlockUnpacker, damaged};
use super::segment::{RunStorage, Segment};
use crate::messages::error::{Context, Error, Result};
use crate::sys::prefetch;

const LEAST_AHEAD: u64 = 128 << 10;
const MOST_AHEAD: u64 = 1 << 20;

/// Where the next block comes from.
enum Supply {
    Exhausted,
    Memory {
        run: Held,
        rest: Range<u64>,
        is_last_reading: bool,
    },
    Disk(Box<Unread>),
    /// Blocks of whole records from a thread that merges other segments.
    Merged(Receiver<Result<Bytes>>),
}

/// What is still unread of a segment in a file.
struct Unread {
    rest: Segment,
    /// How much to read at once.
    block_size: usize,
    unpacker: Option<BlockUnpacker>,
    /// How far the kernel has been asked to read ahead.
    asked_to: u64,
    freeing: Option<Freeing>,
}

impl Unread {
    /// Adds to `buffer` until it has `needed` bytes, or all that there are.
    fn fill(&mut self, buffer: &mut Vec<u8>, held: usize, needed: usize) -> io::Result<()> {
        let Segment { place, range, .. } = &mut self.rest;
        match &mut self.unpacker {
            None => {
                let wanted = (needed.max(self.block_size) - held).min((range.end - range.start) as usize);
                buffer.resize(held + wanted, 0);
                place.read_at(&mut buffer[held..], range.start)?;
                range.start += wanted as u64;
                if let (Some(freeing), RunStorage::Scratch(file)) = (&mut self.freeing, &*place) {
                    freeing.free_before(file, range.start);
                }
                let ahead = (16 * self.block_size as u64).clamp(LEAST_AHEAD, MOST_AHEAD);
                if self.asked_to < range.end.min(range.start + ahead / 2) {
                    let from = self.asked_to.max(range.start);
                    self.asked_to = range.end.min(from + ahead);
                    place.read_ahead(from..self.asked_to);
                }
            }
            Some(unpacker) => {
                buffer.truncate(held);
                while buffer.len() < needed && !range.is_empty() {
                    unpacker.unpack(&|buffer, offset| place.read_at(buffer, offset), range, buffer)?;
                }
            }
        }
        buffer.shrink_to(self.block_size);
        Ok(())
    }
}

pub struct Cursor {
    block: Bytes,
    /// Where the current record starts and ends in the block.
    at: usize,
    end: usize,
    header: Header,
    supply: Supply,
}

impl Cursor {
    /// A cursor before the first record.
    pub fn new(segment: Segment, block_size: usize) -> Self {
        match &segment.place {
            RunStorage::Memory(held) => Self::of(Supply::Memory {
                run: held.clone(),
                rest: segment.range,
                is_last_reading: segment.is_last_reading,
            }),
            _ => {
                let blocks = segment.blocks.as_ref();
                let unpacker =
                    blocks.map(|blocks| BlockUnpacker::new(blocks, &segment.range, block_size / 2));
                let freeing = segment.is_last_reading.then(|| Freeing::new(segment.range.start));
                Self::of(Supply::Disk(
                    Unread { rest: segment, block_size, unpacker, asked_to: 0, freeing }.into(),
                ))
            }
        }
    }

    pub(super) fn receiving(blocks: Receiver<Result<Bytes>>) -> Self {
        Self::of(Supply::Merged(blocks))
    }

    fn of(supply: Supply) -> Self {
        Self { block: Bytes::new(), at: 0, end: 0, header: Header::default(), supply }
    }

    /// The record that `advance` last found.
    #[inline(always)]
    pub fn record(&self) -> Record<'_> {
        Record { header: self.header, bytes: &self.block[self.at..] }
    }

    /// Moves to the next record, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        self.at = self.end;
        loop {
            match Header::read(&self.block[self.at..]) {
                Some(header) if header.total() <= self.block.len() - self.at => {
                    (self.header, self.end) = (header, self.at + header.total());
                    // The hardware follows only a few streams, and a merge reads many.
                    prefetch(self.block.as_ptr().wrapping_add(self.end + 192));
                    prefetch(self.block.as_ptr().wrapping_add(self.end + 256));
                    return Ok(true);
                }
                partial if !self.refill(partial.map_or(LONG_HEADER, Header::total))? => return Ok(false),
                _ => {}
            }
        }
    }

    /// Replaces the block with one that starts at the current record, which is `needed` bytes long.
    #[inline(never)]
    fn refill(&mut self, needed: usize) -> Result<bool> {
        let (at, block) = (self.at, std::mem::take(&mut self.block));
        let held = block.len() - at;
        (self.at, self.end) = (0, 0);
        match &mut self.supply {
            Supply::Disk(unread)
                if !unread.rest.range.is_empty() && needed <= unread.rest.longest_record.max(LONG_HEADER) =>
            {
                let mut buffer = Vec::from(block);
                buffer.copy_within(at.., 0);
                unread
                    .fill(&mut buffer, held, needed)
                    .context(|| "cannot read sorted records back".into())?;
                // No record is counted zero times, so that is a hole.
                if Header::read(&buffer).is_some_and(|header| header.count == 0) {
                    return Err(read_after_freeing());
                }
                self.block = buffer.into();
            }
            Supply::Memory { run, rest, is_last_reading } if held == 0 && !rest.is_empty() => {
                self.block = run.read(rest, *is_last_reading).ok_or_else(read_after_freeing)?;
                rest.start += self.block.len() as u64;
            }
            Supply::Merged(blocks) => match blocks.recv() {
                Ok(block) => self.block = block?,
                Err(_) => return Ok(false),
            },
            _ if held > 0 => return Err(damaged().into()),
            supply => *supply = Supply::Exhausted,
        }
        Ok(!self.block.is_empty())
    }
}

fn read_after_freeing() -> Error {
    Error::Failed("sorted records were read after they were freed".into())
}
