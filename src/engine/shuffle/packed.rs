//! Compressing a file of runs, in small blocks so that it can still be read from any record.
//!
//! ```text
//! stored length, plain length    4 bytes each; if they are equal, the block is not compressed
//! the stored bytes
//! ```
//! Offsets in runs and segments always count plain bytes. Only [`Blocks`] knows where those are stored.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::format::codec::Codec;
use crate::format::record::malformed;

/// A merge holds one for each of its segments.
const BLOCK: usize = 16 << 10;
const HEADER: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packing {
    Lz4,
    Zstd,
}

impl Packing {
    /// Nobody else reads these files, so a codec only says whether speed or size matters more.
    pub fn like(codec: Codec) -> Self {
        if matches!(codec, Codec::Lz4 | Codec::Snappy) { Self::Lz4 } else { Self::Zstd }
    }
}

/// Where a block starts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BlockStart {
    pub plain: u64,
    pub stored: u64,
}

/// Some neighbouring blocks of a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(Packing, Vec<BlockStart>)", into = "(Packing, Vec<BlockStart>)")]
pub struct Blocks {
    packing: Packing,
    /// Those of the first block, of any others, and of whatever follows the last.
    starts: Arc<[BlockStart]>,
}

impl From<(Packing, Vec<BlockStart>)> for Blocks {
    fn from((packing, starts): (Packing, Vec<BlockStart>)) -> Self {
        Self { packing, starts: starts.into() }
    }
}

impl From<Blocks> for (Packing, Vec<BlockStart>) {
    fn from(blocks: Blocks) -> Self {
        (blocks.packing, blocks.starts.to_vec())
    }
}

impl Blocks {
    fn index_before(&self, plain: u64) -> usize {
        self.starts.partition_point(|start| start.plain <= plain).saturating_sub(1)
    }

    /// The same blocks, with only the starts that are needed to read from `offsets`.
    pub fn thinned(&self, offsets: impl Iterator<Item = u64>) -> Self {
        let mut needed: Vec<_> = offsets.chain([0, u64::MAX]).map(|plain| self.index_before(plain)).collect();
        needed.sort_unstable();
        needed.dedup();
        Self { packing: self.packing, starts: needed.into_iter().map(|index| self.starts[index]).collect() }
    }
}

/// Turns a file's plain bytes into blocks.
pub struct BlockPacker {
    packing: Packing,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    starts: Vec<BlockStart>,
    pub next: BlockStart,
    /// The blocks that are yet to be written.
    pub stored: Vec<u8>,
}

impl BlockPacker {
    pub fn new(packing: Packing) -> io::Result<Self> {
        let zstd = (packing == Packing::Zstd).then(|| zstd::bulk::Compressor::new(1)).transpose()?;
        Ok(Self { packing, zstd, starts: Vec::new(), next: BlockStart::default(), stored: Vec::new() })
    }

    /// A block ends where `plain` does.
    pub fn add(&mut self, plain: &[u8]) -> io::Result<()> {
        for block in plain.chunks(BLOCK) {
            let body = self.stored.len() + HEADER;
            let room = lz4_flex::block::get_maximum_output_size(block.len());
            self.stored.resize(body + room.max(zstd::zstd_safe::compress_bound(block.len())), 0);
            let out = &mut self.stored[body..];
            let mut length = match &mut self.zstd {
                Some(zstd) => zstd.compress_to_buffer(block, out)?,
                None => lz4_flex::block::compress_into(block, out).map_err(io::Error::other)?,
            };
            if length >= block.len() {
                length = block.len();
                out[..length].copy_from_slice(block);
            }
            let lengths = [length as u32, block.len() as u32].map(u32::to_le_bytes);
            self.stored[body - HEADER..body].copy_from_slice(lengths.as_flattened());
            self.stored.truncate(body + length);
            self.starts.push(self.next);
            self.next.plain += block.len() as u64;
            self.next.stored += (HEADER + length) as u64;
        }
        Ok(())
    }

    /// The blocks added since the last call.
    pub fn take_blocks(&mut self) -> Blocks {
        self.starts.push(self.next);
        Blocks { packing: self.packing, starts: std::mem::take(&mut self.starts).into() }
    }
}

/// Fills a buffer from an offset of a file.
pub type ReadAt<'a> = &'a dyn Fn(&mut [u8], u64) -> io::Result<()>;

/// Reads a range of a file's plain bytes, a block at a time.
pub struct BlockUnpacker {
    packing: Packing,
    /// Where the next block starts.
    plain: u64,
    unread: Range<u64>,
    read_size: usize,
    stored: Vec<u8>,
    used: usize,
}

impl BlockUnpacker {
    pub fn new(blocks: &Blocks, wanted: &Range<u64>, read_size: usize) -> Self {
        let first = blocks.starts.get(blocks.index_before(wanted.start)).copied().unwrap_or_default();
        let beyond = blocks.starts.get(blocks.starts.partition_point(|start| start.plain < wanted.end));
        let unread = first.stored..beyond.map_or(0, |start| start.stored);
        Self { packing: blocks.packing, plain: first.plain, unread, read_size, stored: Vec::new(), used: 0 }
    }

    /// Moves the start of `wanted` to the end of `out`, as far as it lies in one block.
    pub fn unpack(
        &mut self,
        read_at: ReadAt<'_>,
        wanted: &mut Range<u64>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        loop {
            let (packing, start) = (self.packing, self.plain);
            let header = self.take(read_at, HEADER)?.as_chunks().0;
            let [stored, plain] = [0, 1].map(|index| u32::from_le_bytes(header[index]) as usize);
            let end = start.saturating_add(plain as u64);
            if plain > BLOCK || stored > plain || start > wanted.start {
                return Err(damaged());
            }
            self.plain = end;
            let stored = self.take(read_at, stored)?;
            if end <= wanted.start {
                continue;
            }
            let at = out.len();
            out.resize(at + plain, 0);
            unpack_block(packing, stored, &mut out[at..])?;
            let end = end.min(wanted.end);
            out.truncate(at + (end - start) as usize);
            out.drain(at..at + (wanted.start - start) as usize);
            wanted.start = end;
            return Ok(());
        }
    }

    /// The next `count` stored bytes.
    fn take(&mut self, read_at: ReadAt<'_>, count: usize) -> io::Result<&[u8]> {
        let held = self.stored.len() - self.used;
        if held < count {
            let left = self.unread.end.saturating_sub(self.unread.start);
            // With the header that follows.
            let more = (((count + HEADER).max(self.read_size) - held) as u64).min(left);
            if held + (more as usize) < count {
                return Err(damaged());
            }
            self.stored.drain(..std::mem::take(&mut self.used));
            self.stored.resize(held + more as usize, 0);
            read_at(&mut self.stored[held..], self.unread.start)?;
            self.unread.start += more;
        }
        self.used += count;
        Ok(&self.stored[self.used - count..self.used])
    }
}

fn unpack_block(packing: Packing, stored: &[u8], plain: &mut [u8]) -> io::Result<()> {
    let length = match packing {
        _ if stored.len() == plain.len() => {
            plain.copy_from_slice(stored);
            Some(plain.len())
        }
        Packing::Lz4 => lz4_flex::block::decompress_into(stored, plain).ok(),
        Packing::Zstd => zstd::bulk::decompress_to_buffer(stored, plain).ok(),
    };
    if length == Some(plain.len()) { Ok(()) } else { Err(damaged()) }
}

pub fn damaged() -> io::Error {
    malformed("a file of sorted records is damaged")
}
