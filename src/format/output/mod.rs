//! Writing records into a part file.

#[cfg(feature = "parquet")]
pub mod parquet;
#[cfg(test)]
mod tests;
mod text;

use std::io::{self, Write};

#[cfg(feature = "parquet")]
use self::parquet::{ParquetOptions, ParquetWriter};
use self::text::{Destination, TextWriter};
use super::codec::Codec;
use super::kind::Schema;

use super::record::{Discard, RecordSink};
use super::sequence::{self, Compression};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Text {
        separator: Vec<u8>,
    },
    /// As `Text`, for [exact](super::exact) records.
    Lines {
        separator: Vec<u8>,
    },
    /// The same lines, as rows.
    #[cfg(feature = "parquet")]
    Parquet {
        separator: Vec<u8>,
        options: ParquetOptions,
    },
    Sequence {
        compression: Compression,
    },
    Null,
}

/// A sink that must be closed.
pub trait PartWriter: RecordSink + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

impl OutputFormat {
    /// Whether a part is lines of text, which a codec compresses as a whole.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Lines { .. })
    }

    /// Whether lines become rows.
    pub fn is_table(&self) -> bool {
        self.is_exact() && !self.is_text()
    }

    /// Whether it takes [exact](super::exact) records.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Text { .. } | Self::Sequence { .. } | Self::Null)
    }

    /// What follows a part's number in Hadoop's style of names.
    pub fn extension(&self) -> &'static str {
        if self.is_table() { ".parquet" } else { "" }
    }

    /// What follows a part file's name, such as `.gz`.
    pub fn suffix(&self, codec: Option<Codec>) -> &'static str {
        codec.filter(|_| self.is_text()).map_or("", Codec::suffix)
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
            Self::Text { separator } | Self::Lines { separator } => {
                let destination = match codec {
                    Some(codec) => Destination::Encoded(codec.writer(file, threads)),
                    None => Destination::Plain(file),
                };
                Box::new(TextWriter::new(destination, schema, separator, self.is_exact()))
            }
            #[cfg(feature = "parquet")]
            Self::Parquet { separator, options } => {
                let rows = Destination::Encoded(Box::new(ParquetWriter::new(file, options, codec)?));
                Box::new(TextWriter::new(rows, schema, separator, true))
            }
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
