//! Writing records into a part file.

use std::io::{self, Write};

use super::codec::Codec;
use super::kind::Schema;
use super::record::RecordSink;
use super::sequence::Compression;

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
        todo!()
    }

    /// A writer that does its own buffering, and compresses on up to `threads` threads.
    pub fn writer<'a>(
        &self,
        file: Box<dyn Write + Send + 'a>,
        schema: Schema,
        codec: Option<Codec>,
        threads: usize,
    ) -> io::Result<Box<dyn PartWriter + 'a>> {
        todo!()
    }
}
