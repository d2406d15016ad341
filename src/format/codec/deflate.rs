//! Deflating, and joining pieces deflated apart into one gzip or zlib stream.

use std::io::{self, Write};

use flate2::{Compress, Compression, Crc, FlushCompress, Status};

use super::Codec;

pub const WINDOW_BITS: u8 = 15;

/// A last block that holds nothing.
const CLOSING_BLOCK: [u8; 2] = [3, 0];

/// Appends all of `plain`, up to and including `flush`.
pub fn compress(
    state: &mut Compress,
    mut plain: &[u8],
    flush: FlushCompress,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    loop {
        // More than deflate can need, as a flush that ran out of room would add a second marker.
        out.reserve(plain.len() + plain.len() / 7 + 128);
        let before = state.total_in();
        let status = state.compress_vec(plain, out, flush)?;
        plain = &plain[(state.total_in() - before) as usize..];
        let flushed = flush == FlushCompress::Sync && plain.is_empty() && out.len() < out.capacity();
        if flushed || status == Status::StreamEnd {
            return Ok(());
        }
    }
}

/// Appends blocks that end on a byte and refer to nothing before them, so that pieces can be joined.
pub fn compress_piece(plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    compress(&mut Compress::new(Compression::default(), false), plain, FlushCompress::Sync, out)
}

/// What goes around joined pieces, with the checksum of their plain bytes so far.
pub enum Envelope {
    Gzip(Crc),
    Zlib(u32),
}

impl Envelope {
    pub fn of(codec: Codec) -> Option<Self> {
        match codec {
            Codec::Gzip => Some(Self::Gzip(Crc::new())),
            Codec::Deflate => Some(Self::Zlib(1)),
            _ => None,
        }
    }

    pub fn header(&self) -> &'static [u8] {
        match self {
            // No name, no time, and an unknown system.
            Self::Gzip(_) => b"\x1f\x8b\x08\0\0\0\0\0\0\xff",
            Self::Zlib(_) => b"\x78\x9c",
        }
    }

    pub fn update(&mut self, plain: &[u8]) {
        match self {
            Self::Gzip(crc) => crc.update(plain),
            Self::Zlib(adler) => *adler = zlib_rs::adler32::adler32(*adler, plain),
        }
    }

    pub fn close(&self, file: &mut dyn Write) -> io::Result<()> {
        let mut trailer = CLOSING_BLOCK.to_vec();
        match self {
            Self::Gzip(crc) => trailer.extend([crc.sum(), crc.amount()].map(u32::to_le_bytes).as_flattened()),
            Self::Zlib(adler) => trailer.extend(adler.to_be_bytes()),
        }
        file.write_all(&trailer)
    }
}
