//! The interface through which records move from one step to the next.

use std::io;

use super::lines::Lines;

/// Takes records in order. Keys and values are in the held form of their [`Kind`](super::kind::Kind).
///
/// A producer returns a sink's error unchanged, so that the engine can tell whose fault it was.
pub trait RecordSink {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()>;

    /// The same record several times.
    fn repeated(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        (0..times).try_for_each(|_| self.record(key, value))
    }

    /// Many text records at once. Sinks on the hot path take these without a call per record.
    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        lines.try_for_each(|key, value| self.record(key, value))
    }

    /// Sends on to a stage the records that are held back for it, because the producer is about to pause.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl RecordSink for Vec<(Vec<u8>, Vec<u8>)> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.push((key.to_vec(), value.to_vec()));
        Ok(())
    }
}

/// A sink for output that nobody wants.
pub struct Discard;

impl RecordSink for Discard {
    fn record(&mut self, _: &[u8], _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn lines(&mut self, _: &Lines<'_>) -> io::Result<()> {
        Ok(())
    }
}

/// An error for bytes that break their format. The caller adds the name of the file or stage.
pub fn malformed(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

/// The refusal of a record over `limit` bytes that starts at byte `offset`.
pub fn too_long(offset: u64, limit: usize) -> io::Error {
    malformed(format!(
        "the record at byte {offset} is longer than the limit of {limit} bytes; \
         check its line endings, or raise the limit with -maxRecord"
    ))
}
