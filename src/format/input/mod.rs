//! Reading the records of one split of one file.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use super::codec::Codec;
use super::kind::Schema;
use super::lines::FieldCut;
use super::record::RecordSink;

/// The stored bytes of one input, wherever they are.
pub trait Source: Sync {
    /// Reads from `wanted.start` to the end of the input. `wanted.end` only says how far to read ahead.
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>>;

    /// The local file that holds these bytes at these offsets, if there is one.
    fn file(&self) -> Option<&File> {
        None
    }
}

impl Source for Vec<u8> {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(self.get(wanted.start as usize..).unwrap_or_default()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputFormat {
    /// Offsets and lines. With a delimiter, that alone ends a record.
    Text {
        delimiter: Option<Vec<u8>>,
    },
    KeyValue(FieldCut),
    /// As `Text`, cut into splits of this many lines.
    NLine(u64),
    Xml {
        begin: Vec<u8>,
        end: Vec<u8>,
    },
    Sequence {
        as_text: bool,
    },
    /// A SequenceFile or text, by the file's first bytes.
    Auto,
}

#[derive(Clone, Debug)]
pub struct Reader {
    pub format: InputFormat,
    /// Records to drop at the start of each file.
    pub skip_header: u64,
    /// Lines that reach this length, with their ending, are left out.
    pub skip_from_length: Option<usize>,
    /// A longer record is refused.
    pub max_record: usize,
    /// If false, nothing looks at the offset keys of text records, and they may be wrong.
    pub needs_offsets: bool,
}

impl Reader {
    /// The types of the records in `source`. Only SequenceFiles are opened to find out.
    pub fn schema(&self, source: &dyn Source) -> io::Result<Schema> {
        todo!()
    }

    /// Cuts a file of `length` stored bytes into ranges of about `split_size`, as Hadoop does; the last
    /// may be 10% larger. A file that cannot be split, or is empty, is one range.
    pub fn splits(
        &self,
        source: &dyn Source,
        codec: Option<Codec>,
        length: u64,
        split_size: u64,
    ) -> io::Result<Vec<Range<u64>>> {
        todo!()
    }

    /// Whether `source` may be cut at any multiple of a split size, for input of a length not yet known.
    pub fn splits_anywhere(&self, source: &dyn Source, split_size: u64) -> io::Result<bool> {
        todo!()
    }

    /// Passes on the records that belong to `range`, and returns how many there were.
    /// `range.end` may be `u64::MAX`.
    pub fn read(
        &self,
        source: &dyn Source,
        codec: Option<Codec>,
        range: Range<u64>,
        sink: &mut dyn RecordSink,
    ) -> io::Result<u64> {
        todo!()
    }
}
