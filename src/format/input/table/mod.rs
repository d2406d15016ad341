//! Tables: CSV, Parquet and Avro files, each of whose rows becomes a line.

#[cfg(any(feature = "avro", feature = "parquet"))]
mod arrow;
#[cfg(feature = "avro")]
pub mod avro;
pub mod csv;
pub mod folders;
pub mod options;
#[cfg(feature = "parquet")]
pub mod parquet;
mod rows;
#[cfg(test)]
mod tests;

use std::io;
use std::ops::Range;

use self::options::{Table, TableFormat};
use super::reader::{NamedSource, Reader};
use crate::format::record::RecordSink;

/// Where to cut a file that is too large for one split, given the `even` cuts of its bytes.
pub fn cuts(reader: &Reader, table: &Table, file: NamedSource<'_>, even: Vec<u64>) -> io::Result<Vec<u64>> {
    match &table.format {
        TableFormat::Csv(options) => csv::cuts(reader, options, file, even),
        #[cfg(feature = "parquet")]
        TableFormat::Parquet => parquet::cuts(file.source, even[0]),
        #[cfg(feature = "avro")]
        TableFormat::Avro => avro::cuts(file, even),
    }
}

/// Passes on a line for each row that belongs to `range`, and returns how many there were.
pub fn read(
    reader: &Reader,
    table: &Table,
    file: NamedSource<'_>,
    range: Range<u64>,
    sink: &mut dyn RecordSink,
) -> io::Result<u64> {
    match &table.format {
        TableFormat::Csv(options) => csv::read(reader, table, options, file, range, sink),
        #[cfg(feature = "parquet")]
        TableFormat::Parquet => parquet::read(reader, table, file, range, sink),
        #[cfg(feature = "avro")]
        TableFormat::Avro => avro::read(reader, table, file, range, sink),
    }
}
