//! Hadoop's SequenceFile.

use std::io;
use std::ops::Range;

use super::input::Source;
use super::kind::Schema;
use super::record::RecordSink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Record,
    Block,
}

/// The key and value types in a file's header.
pub fn schema(source: &dyn Source) -> io::Result<Schema> {
    todo!()
}

/// Passes on the records that belong to `range`, as text if `as_text`, and returns how many there were.
pub fn read(
    source: &dyn Source,
    range: Range<u64>,
    as_text: bool,
    max_record: usize,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    todo!()
}
