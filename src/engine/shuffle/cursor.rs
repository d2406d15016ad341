//! Reading the records of a segment in order.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::Receiver;

use bytes::Bytes;

use super::layout::{Header, LONG_HEADER, Record};
use super::segment::{RunStorage, Segment};
use crate::format::record::malformed;
use crate::messages::error::{Context, Result};
use crate::sys::prefetch;

/// Where the next block comes from.
enum Supply {
    Exhausted,
    /// What is still unread of a file, and how much to read at once.
    Disk(Segment, usize),
    /// Blocks of whole records from a thread that merges other segments.
    Merged(Receiver<Result<Bytes>>),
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
            RunStorage::Memory(bytes) => Self::of(
                bytes.slice(segment.range.start as usize..segment.range.end as usize),
                Supply::Exhausted,
            ),
            _ => Self::of(Bytes::new(), Supply::Disk(segment, block_size)),
        }
    }

    pub(super) fn receiving(blocks: Receiver<Result<Bytes>>) -> Self {
        Self::of(Bytes::new(), Supply::Merged(blocks))
    }

    fn of(block: Bytes, supply: Supply) -> Self {
        Self { block, at: 0, end: 0, header: Header::default(), supply }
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
            Supply::Disk(rest, block_size)
                if !rest.range.is_empty() && needed <= rest.longest_record.max(LONG_HEADER) =>
            {
                let mut buffer = Vec::from(block);
                buffer.copy_within(at.., 0);
                let wanted = (needed.max(*block_size) - held).min(rest.length() as usize);
                buffer.resize(held + wanted, 0);
                buffer.shrink_to(*block_size);
                read_at(&rest.place, &mut buffer[held..], rest.range.start)
                    .context(|| "cannot read sorted records back".into())?;
                rest.range.start += wanted as u64;
                self.block = buffer.into();
            }
            Supply::Merged(blocks) => match blocks.recv() {
                Ok(block) => self.block = block?,
                Err(_) => return Ok(false),
            },
            _ if held > 0 => return Err(malformed("a file of sorted records is damaged").into()),
            supply => *supply = Supply::Exhausted,
        }
        Ok(!self.block.is_empty())
    }
}

fn read_at(place: &RunStorage, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    match place {
        RunStorage::Scratch(file) => file.read_exact_at(buffer, offset),
        // Opened each time, since a reducer may read more files than it can keep open.
        RunStorage::Shared(path) => File::open(path)
            .and_then(|file| file.read_exact_at(buffer, offset))
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))),
        RunStorage::Memory(_) => Err(io::ErrorKind::Unsupported.into()),
    }
}
