//! Stretches of a file, held in memory for the library, which wants to own what it reads from.

use std::io::{self, Read};
use std::ops::Range;

use bytes::buf::Reader;
use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::format::record::malformed;
use crate::format::source::Source;

/// Each stretch with its offset, in order.
pub struct Fetched(Vec<(u64, Bytes)>);

impl Fetched {
    /// Ranges that touch are read in one go.
    pub fn of(source: &dyn Source, mut ranges: Vec<Range<u64>>) -> io::Result<Self> {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        let stretches = ranges.into_iter().map(|range| Ok((range.start, fetch(source, range)?)));
        stretches.collect::<io::Result<_>>().map(Self)
    }

    fn from(&self, start: u64, least: usize) -> Result<Bytes, ParquetError> {
        let before = &self.0[..self.0.partition_point(|(offset, _)| *offset <= start)];
        let rest = before.last().and_then(|(offset, bytes)| {
            let skipped = (start - offset) as usize;
            (skipped.saturating_add(least) <= bytes.len()).then(|| bytes.slice(skipped..))
        });
        rest.ok_or_else(|| ParquetError::General(format!("the page at byte {start} leaves its column")))
    }
}

/// `range` must lie within the file.
pub fn fetch(source: &dyn Source, range: Range<u64>) -> io::Result<Bytes> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    match source.open(range)?.read_exact(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(malformed("the file has shrunk")),
        read => read.map(|()| bytes.into()),
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(offset, bytes)| offset + bytes.len() as u64)
    }
}

impl ChunkReader for Fetched {
    type T = Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.from(start, 0).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.from(start, length)?.slice(..length))
    }
}
