//! Decoding blocks before their turn, on the guess that each ends at the next mark.
//!
//! A decoder takes one block after another as if they were neighbours, since setting one up is dear. A wrong guess
//! or a damaged block gives nothing here, and is left to the careful reader.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::thread::{self, JoinHandle};

use super::bits::{BLOCK_MARK, Bits, MARK_BITS, MAX_BLOCK_BITS};
use crate::format::codec::names::READ_SIZE;

/// Each decoder holds about 4 MB, and what it has unpacked.
const MOST_AHEAD: usize = 16;
/// A block of long runs unpacks to as much as 45 MB. What lies beyond this waits for its turn.
const MOST_UNPACKED: usize = 1 << 20;

#[derive(Default)]
pub struct Ahead {
    /// In the file's order, with their bits.
    begun: VecDeque<(Range<u64>, Attempt)>,
    idle: Vec<BlockDecoder>,
}

enum Attempt {
    Waiting(BlockDecoder),
    Running(JoinHandle<Option<BlockDecoder>>),
}

impl Ahead {
    /// Puts the block at bit `start` in `plain`, and returns the bit at which it ends. None if the guess fails.
    /// The blocks that follow it before the bit `until` are begun on the `spare` threads.
    pub fn take(
        &mut self,
        bits: &mut Bits<'_>,
        Range { start, end: until }: Range<u64>,
        spare: usize,
        plain: &mut Vec<u8>,
    ) -> io::Result<Option<u64>> {
        if self.begun.front().is_some_and(|(range, _)| range.start != start) {
            self.begun.clear();
        }
        // With one more than there are cores, none rests while the first is awaited.
        let wanted = if spare == 0 { 1 } else { (spare + 2).min(MOST_AHEAD) };
        let mut next = self.begun.back().map_or(start, |(range, _)| range.end);
        while self.begun.len() < wanted
            && (next < until || next == start)
            && let Some(end) = bits.find_mark(next + MARK_BITS..next + MAX_BLOCK_BITS)?
        {
            if bits.number(next, MARK_BITS)? == BLOCK_MARK {
                let mut decoder = self.idle.pop().unwrap_or_else(BlockDecoder::new);
                decoder.load(bits, next..end);
                let attempt = if spare == 0 {
                    Attempt::Waiting(decoder)
                } else {
                    let Ok(thread) = thread::Builder::new().spawn(|| decoder.decode()) else { break };
                    Attempt::Running(thread)
                };
                self.begun.push_back((next..end, attempt));
            }
            next = end;
        }
        let Some((range, attempt)) = self.begun.pop_front() else { return Ok(None) };
        let decoded = match attempt {
            Attempt::Waiting(decoder) => decoder.decode(),
            Attempt::Running(thread) => thread.join().unwrap_or(None),
        };
        let Some(mut decoder) = decoded else { return Ok(None) };
        if feed(&mut decoder.state, &[], &mut decoder.plain, usize::MAX).is_err() {
            return Ok(None);
        }
        std::mem::swap(plain, &mut decoder.plain);
        decoder.plain.clear();
        decoder.plain.shrink_to(2 * MOST_UNPACKED);
        self.idle.push(decoder);
        Ok(Some(range.end))
    }
}

struct BlockDecoder {
    state: bzip2::Decompress,
    stored: Vec<u8>,
    /// The bits of the next block's mark that filled the last byte of the block before.
    filler: u64,
    plain: Vec<u8>,
}

impl BlockDecoder {
    fn new() -> Self {
        Self { state: bzip2::Decompress::new(false), stored: b"BZh9".into(), filler: 0, plain: Vec::new() }
    }

    fn load(&mut self, bits: &Bits<'_>, block: Range<u64>) {
        self.filler = bits.copy_aligned(block.start + self.filler..block.end, &mut self.stored) - block.end;
        if let Some(last) = self.stored.last_mut() {
            *last = *last >> self.filler << self.filler | (BLOCK_MARK >> (MARK_BITS - self.filler)) as u8;
        }
    }

    fn decode(mut self) -> Option<Self> {
        feed(&mut self.state, &self.stored, &mut self.plain, MOST_UNPACKED).ok()?;
        self.stored.clear();
        (!self.plain.is_empty()).then_some(self)
    }
}

/// Gives the decoder all of `stored`, and appends what comes out. It may stop once there is `enough`.
pub fn feed(
    decoder: &mut bzip2::Decompress,
    mut stored: &[u8],
    plain: &mut Vec<u8>,
    enough: usize,
) -> Result<(), bzip2::Error> {
    loop {
        plain.reserve(READ_SIZE);
        let before = decoder.total_in();
        if decoder.decompress_vec(stored, plain)? != bzip2::Status::Ok {
            return Err(bzip2::Error::Data);
        }
        stored = &stored[(decoder.total_in() - before) as usize..];
        if plain.len() < plain.capacity() || (plain.len() >= enough && stored.is_empty()) {
            return Ok(());
        }
    }
}
