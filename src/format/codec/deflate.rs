//! Deflating, and joining pieces deflated apart into one gzip or zlib stream.

use std::io::{self, Write};

use flate2::{Compress, Compression, Crc, FlushCompress, Status};

use super::names::Codec;

pub const WINDOW_BITS: u8 = 15;

/// Deflate saves next to nothing on this few bytes, and clearing its tables for them takes microseconds.
pub const NOT_WORTH_IT: usize = 100;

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
        file.write_all(&CLOSING_BLOCK)?;
        self.write_checksum(file)
    }

    /// Appends a whole stream of one stored block. `plain` is shorter than 64 KiB.
    pub fn wrap_uncompressed(mut self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        const LAST_AND_STORED: u8 = 1;
        let length = plain.len() as u16;
        out.extend_from_slice(self.header());
        out.push(LAST_AND_STORED);
        out.extend_from_slice([length, !length].map(u16::to_le_bytes).as_flattened());
        out.extend_from_slice(plain);
        self.update(plain);
        self.write_checksum(out)
    }

    fn write_checksum(&self, file: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Gzip(crc) => file.write_all([crc.sum(), crc.amount()].map(u32::to_le_bytes).as_flattened()),
            Self::Zlib(adler) => file.write_all(&adler.to_be_bytes()),
        }
    }
}
