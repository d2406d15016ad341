//! Decompression state that can outlive one stream.

use std::borrow::BorrowMut;
use std::io::{self, BufRead, Read};

use super::framed::{self, Chunks};
use super::members::{self, Members};
use super::names::Codec;

pub enum Decoder {
    Members(Members),
    Framed(framed::Decoder),
}

impl Decoder {
    pub fn new(codec: Codec) -> io::Result<Self> {
        let members = |engine| Self::Members(Members::new(codec, engine));
        Ok(match codec {
            Codec::Gzip => members(members::Engine::gzip()),
            Codec::Deflate => members(members::Engine::zlib()),
            Codec::Bzip2 => members(members::Engine::bzip2()),
            Codec::Zstd => members(members::Engine::zstd()?),
            Codec::Xz => members(members::Engine::xz()?),
            Codec::Snappy => Self::Framed(framed::Decoder::new(Chunks::Snappy)),
            Codec::Lz4 => Self::Framed(framed::Decoder::new(Chunks::Lz4)),
        })
    }

    /// Prepares for another stream, after one that was read to its end.
    pub fn rewind(&mut self) {
        match self {
            Self::Members(decoder) => decoder.rewind(),
            Self::Framed(decoder) => decoder.rewind(),
        }
    }
}

/// The plain bytes of `stored`, through an owned or a borrowed decoder.
pub fn reading(decoder: impl BorrowMut<Decoder>, stored: impl BufRead) -> impl Read {
    Reading { decoder, stored }
}

struct Reading<D, R> {
    decoder: D,
    stored: R,
}

impl<D: BorrowMut<Decoder>, R: BufRead> Read for Reading<D, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.decoder.borrow_mut() {
            _ if out.is_empty() => Ok(0),
            Decoder::Members(decoder) => decoder.read(&mut self.stored, out),
            Decoder::Framed(decoder) => decoder.read(&mut self.stored, out),
        }
    }
}
