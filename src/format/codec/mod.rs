//! Compression formats.

mod bzip2;
mod decoder;
mod deflate;
mod framed;
mod members;
mod names;
mod packer;
#[cfg(test)]
pub(super) mod tests;
mod unpacker;
mod workers;
mod writer;

use std::io::{self, BufReader, Read, Write};

pub(super) use self::bzip2::Bzip2Blocks;
use self::decoder::Decoder;
pub use self::names::Codec;
use self::names::READ_SIZE;
pub use self::packer::Packer;
pub(super) use self::unpacker::Unpacker;
pub use self::writer::Compressor;
use self::writer::PieceWriter;

impl Codec {
    /// Reads every member of a stream. Damage and truncation are errors.
    pub fn reader<'a>(self, stored: Box<dyn Read + Send + 'a>) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(Box::new(decoder::reading(Decoder::new(self)?, BufReader::with_capacity(READ_SIZE, stored))))
    }

    /// The bytes written do not depend on `threads`, nor on how the input is cut into writes.
    pub fn writer<'a>(self, file: Box<dyn Write + Send + 'a>, threads: usize) -> Box<dyn Compressor + 'a> {
        Box::new(PieceWriter::new(self, file, threads))
    }

    /// Compresses and decompresses many small whole streams, without setting up for each.
    pub fn packer(self) -> Packer {
        Packer::new(self)
    }
}
