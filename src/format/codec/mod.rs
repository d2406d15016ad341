//! Compression formats.

use std::io::{self, Read, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Deflate,
    Zstd,
    Snappy,
    Lz4,
}

/// A compressed stream that must be closed.
pub trait Compressor: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl Codec {
    /// The codec that a file name's suffix stands for. A packed format that is not supported is an error.
    pub fn of_file(name: &[u8]) -> io::Result<Option<Self>> {
        todo!()
    }

    /// From a full or a simple Java class name, or a short one such as `gzip`.
    pub fn from_class(name: &str) -> Option<Self> {
        todo!()
    }

    pub fn class_name(self) -> &'static str {
        todo!()
    }

    /// With its dot.
    pub fn suffix(self) -> &'static str {
        todo!()
    }

    /// Reads every member of a stream. Damage and truncation are errors.
    pub fn reader<'a>(self, stored: Box<dyn Read + Send + 'a>) -> io::Result<Box<dyn Read + Send + 'a>> {
        todo!()
    }

    /// The bytes written do not depend on `threads`, nor on how the input is cut into writes.
    pub fn writer<'a>(self, file: Box<dyn Write + Send + 'a>, threads: usize) -> Box<dyn Compressor + 'a> {
        todo!()
    }

    /// Compresses and decompresses many small whole streams, without setting up for each.
    pub fn packer(self) -> Packer {
        todo!()
    }
}

pub struct Packer {}

impl Packer {
    /// Appends `plain` as one whole stream.
    pub fn compress(&mut self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        todo!()
    }

    /// Appends what `stored` holds. More than `limit` bytes are an error.
    pub fn decompress(&mut self, stored: &[u8], limit: usize, out: &mut Vec<u8>) -> io::Result<()> {
        todo!()
    }
}
