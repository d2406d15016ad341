//! Writing records into a part file.

#[cfg(test)]
mod tests;
mod text;

use std::io::{self, Write};

use self::text::TextWriter;
use super::codec::Codec;
use super::kind::Schema;

use super::record::{Discard, RecordSink};
use super::sequence::{self, Compression};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Text { separator: Vec<u8> },
    Sequence { compression: Compression },
    Null,
}

/// A sink that must be closed.
pub trait PartWriter: RecordSink + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl OutputFormat {
    /// What follows a part file's name, such as `.gz`.
    pub fn suffix(&self, codec: Option<Codec>) -> &'static str {
        match (self, codec) {
            (Self::Text { .. }, Some(codec)) => codec.suffix(),
            _ => "",
        }
    }

    /// A writer that does its own buffering, and compresses on up to `threads` threads.
    pub fn writer<'a>(
        &self,
        file: Box<dyn Write + Send + 'a>,
        schema: Schema,
        codec: Option<Codec>,
        threads: usize,
    ) -> io::Result<Box<dyn PartWriter + 'a>> {
        Ok(match self {
            Self::Text { separator } => Box::new(TextWriter::new(file, schema, separator, codec, threads)),
            Self::Sequence { compression } => {
                Box::new(sequence::Writer::new(file, schema, *compression, codec, threads))
            }
            Self::Null => Box::new(Discard),
        })
    }
}

impl PartWriter for TextWriter<'_> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.close()
    }
}

impl PartWriter for sequence::Writer<'_> {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.close()
    }
}

impl PartWriter for Discard {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
