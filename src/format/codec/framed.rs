//! Hadoop's framing of Snappy and LZ4: blocks of a plain length and then chunks, each after its stored length.

use std::io::{self, BufRead, Read};

use super::names::Codec;
use crate::format::record::malformed;

/// Fits Hadoop's default buffer of 256 KiB, even if the chunk grows in compression.
const WRITTEN_CHUNK: usize = 128 << 10;
/// The most that one chunk may hold, stored or plain.
const MAX_CHUNK: usize = 64 << 20;
/// No LZ4 block expands by a larger factor.
const MAX_LZ4_RATIO: usize = 255;

/// The first bytes of LZ4's frame and legacy formats, of Snappy's frame format, and of snappy-java's.
const OTHER_FRAMINGS: [&[u8; 4]; 4] = [b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18", b"\xff\x06\0\0", b"\x82SNA"];

#[derive(Clone, Copy)]
pub enum Chunks {
    Snappy,
    Lz4,
}

impl Chunks {
    fn codec(self) -> Codec {
        match self {
            Self::Snappy => Codec::Snappy,
            Self::Lz4 => Codec::Lz4,
        }
    }

    /// Decodes a chunk of at most `limit` plain bytes into the start of `plain`, and returns its length.
    fn decode(self, stored: &[u8], limit: usize, plain: &mut Vec<u8>) -> io::Result<usize> {
        let room = limit.min(match self {
            Self::Snappy => snap::raw::decompress_len(stored)?,
            Self::Lz4 => stored.len().saturating_mul(MAX_LZ4_RATIO),
        });
        plain.resize(room.max(plain.len()), 0);
        match self {
            Self::Snappy => Ok(snap::raw::Decoder::new().decompress(stored, &mut plain[..room])?),
            Self::Lz4 => {
                lz4_flex::block::decompress_into(stored, &mut plain[..room]).map_err(io::Error::other)
            }
        }
    }
}

/// Appends `plain` as blocks of one chunk each. `encode` fills a buffer of `bound(chunk length)` bytes.
pub fn compress(
    plain: &[u8],
    out: &mut Vec<u8>,
    bound: fn(usize) -> usize,
    mut encode: impl FnMut(&[u8], &mut [u8]) -> io::Result<usize>,
) -> io::Result<()> {
    if plain.is_empty() {
        out.extend(0u32.to_be_bytes());
    }
    for chunk in plain.chunks(WRITTEN_CHUNK) {
        out.extend((chunk.len() as u32).to_be_bytes());
        let body = out.len() + 4;
        out.resize(body + bound(chunk.len()), 0);
        let length = encode(chunk, &mut out[body..])?;
        out[body - 4..body].copy_from_slice(&(length as u32).to_be_bytes());
        out.truncate(body + length);
    }
    Ok(())
}

pub struct Decoder {
    chunks: Chunks,
    offset: u64,
    /// Plain bytes of the current block that are in chunks not yet read.
    left_in_block: usize,
    stored: Vec<u8>,
    plain: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl Decoder {
    pub fn new(chunks: Chunks) -> Self {
        Self { chunks, offset: 0, left_in_block: 0, stored: Vec::new(), plain: Vec::new(), unread: 0..0 }
    }

    pub fn rewind(&mut self) {
        self.offset = 0;
    }

    pub fn read(&mut self, input: &mut impl BufRead, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.left_in_block > 0 {
                self.read_chunk(input)?;
            } else if self.offset > 0 && input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.left_in_block = self.read_length(input)?;
            }
        }
        let count = (&self.plain[self.unread.clone()]).read(out)?;
        self.unread.start += count;
        Ok(count)
    }

    fn read_chunk(&mut self, input: &mut impl BufRead) -> io::Result<()> {
        let (codec, start) = (self.chunks.codec(), self.offset);
        let length = self.read_length(input)?;
        if length > MAX_CHUNK {
            return Err(
                codec.damaged(start, format!("a chunk claims {length} bytes; the limit is {MAX_CHUNK}"))
            );
        }
        self.read_stored(input, length)?;
        let decoded = self.chunks.decode(&self.stored, self.left_in_block.min(MAX_CHUNK), &mut self.plain);
        self.unread = 0..decoded.map_err(|cause| codec.damaged(start, cause))?;
        self.left_in_block -= self.unread.end;
        Ok(())
    }

    fn read_length(&mut self, input: &mut impl BufRead) -> io::Result<usize> {
        let at_start = self.offset == 0;
        self.read_stored(input, 4)?;
        if at_start && OTHER_FRAMINGS.iter().any(|magic| self.stored == **magic) {
            return Err(malformed(format!(
                "the data is in a frame format of {}'s own tools, not in Hadoop's block format; unpack it first",
                self.chunks.codec().name()
            )));
        }
        Ok(self.stored.iter().fold(0, |length, &byte| length << 8 | usize::from(byte)))
    }

    fn read_stored(&mut self, input: &mut impl BufRead, length: usize) -> io::Result<()> {
        self.stored.clear();
        self.offset += input.take(length as u64).read_to_end(&mut self.stored)? as u64;
        if self.stored.len() < length {
            return Err(self.chunks.codec().truncated(self.offset));
        }
        Ok(())
    }
}
