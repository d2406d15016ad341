//! Dropping a file's first records, for formats whose readers cannot skip them.

use std::io;

use crate::format::record::RecordSink;

pub struct AfterHeader<'a> {
    left: u64,
    sink: &'a mut dyn RecordSink,
}

impl AfterHeader<'_> {
    /// Passes on all but the first `header` records that `read` gives and counts, and returns how many.
    pub fn pass(
        header: u64,
        sink: &mut dyn RecordSink,
        read: impl FnOnce(&mut dyn RecordSink) -> io::Result<u64>,
    ) -> io::Result<u64> {
        if header == 0 {
            return read(sink);
        }
        Ok(read(&mut AfterHeader { left: header, sink })?.saturating_sub(header))
    }
}

impl RecordSink for AfterHeader<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if self.left == 0 {
            return self.sink.record(key, value);
        }
        self.left -= 1;
        Ok(())
    }
}
