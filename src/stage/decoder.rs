//! From the bytes that a stage prints to records.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter, memrchr};

use crate::format::exact;
use crate::format::lines::Lines;
use crate::format::record::{RecordSink, malformed, too_long};
use crate::job::Decoding;

/// Most tasks of a job with many small files never need more than the first size.
const FIRST_BUFFER: usize = 32 << 10;
const BUFFER: usize = 256 << 10;

pub struct Decoder<'a> {
    decoding: &'a Decoding,
    is_exact: bool,
    max_record: usize,
    buffer: Vec<u8>,
    /// The bytes of an unfinished record at the start of the buffer.
    held: usize,
    /// An unfinished binary record is tried again when this much is held, which keeps the work linear.
    retry_at: usize,
    /// The bytes passed on so far.
    offset: u64,
    pub records: u64,
}

impl<'a> Decoder<'a> {
    pub fn new(decoding: &'a Decoding, is_exact: bool, max_record: usize) -> Self {
        Self {
            decoding,
            is_exact,
            max_record,
            buffer: vec![0; FIRST_BUFFER],
            held: 0,
            retry_at: 0,
            offset: 0,
            records: 0,
        }
    }

    /// The length of the record that is not yet whole.
    pub fn held(&self) -> usize {
        self.held
    }

    /// The most that the next read can take.
    pub fn room(&self) -> usize {
        self.buffer.len() - self.held
    }

    /// Takes the next bytes of output. Whole lines that need no change are not copied.
    pub fn take(&mut self, mut bytes: &[u8], sink: &mut dyn RecordSink) -> io::Result<()> {
        let is_text = !matches!(self.decoding, Decoding::Binary(_));
        if is_text
            && self.held == 0
            && bytes.ends_with(b"\n")
            && (self.is_exact || memchr(b'\r', bytes).is_none())
        {
            self.records += self.pass_lines(bytes, sink)?;
            self.offset += bytes.len() as u64;
            return Ok(());
        }
        while !bytes.is_empty() {
            self.read(&mut bytes, sink)?;
        }
        Ok(())
    }

    /// Reads once, passes on the records that are now whole, and returns the bytes read. None means the end.
    pub fn read(&mut self, output: &mut impl Read, sink: &mut dyn RecordSink) -> io::Result<usize> {
        let count = output.read(&mut self.buffer[self.held..])?;
        let (old, end) = (self.held, self.held + count);
        let used = match self.decoding {
            Decoding::Binary(_) if count > 0 && end < self.retry_at.min(self.max_record) => 0,
            Decoding::Binary(binary) => {
                let (used, records) = binary.decode(&self.buffer[..end], sink)?;
                if count == 0 && used < end {
                    return Err(malformed(format!(
                        "it ends inside the record at byte {}",
                        self.offset + used as u64
                    )));
                }
                self.records += records;
                self.retry_at = 2 * (end - used);
                used
            }
            _ if count == 0 && old > 0 => {
                self.buffer[old] = b'\n';
                self.records += self.pass_lines(&self.buffer[..=old], sink)?;
                old
            }
            _ => {
                let used = memrchr(b'\n', &self.buffer[old..end]).map_or(0, |last| old + last + 1);
                let length = if self.is_exact { used } else { drop_cr_before_lf(&mut self.buffer[..used]) };
                self.records += self.pass_lines(&self.buffer[..length], sink)?;
                used
            }
        };
        self.offset += used as u64;
        self.held = end - used;
        if self.held > self.max_record {
            return Err(too_long(self.offset, self.max_record));
        }
        if used > 0 {
            self.buffer.copy_within(used..end, 0);
        }
        if end == self.buffer.len() || (used > 0 && self.buffer.len() > 4 * BUFFER) {
            self.buffer.resize(self.held + BUFFER, 0);
            self.buffer.shrink_to(2 * self.buffer.len());
        }
        Ok(count)
    }

    /// Returns their number.
    fn pass_lines(&self, bytes: &[u8], sink: &mut dyn RecordSink) -> io::Result<u64> {
        if bytes.len() > self.max_record {
            memchr_iter(b'\n', bytes).try_fold(0, |start, end| match end - start > self.max_record {
                true => Err(too_long(self.offset + start as u64, self.max_record)),
                false => Ok(end + 1),
            })?;
        }
        let lines = Lines::new(bytes, self.decoding.cut());
        match lines.count {
            0 => {}
            _ if self.is_exact => exact::pass_lines(&lines, sink)?,
            _ => sink.lines(&lines)?,
        }
        Ok(lines.count)
    }
}

/// Turns CRLF into LF, and returns the new length. A lone CR is data.
fn drop_cr_before_lf(bytes: &mut [u8]) -> usize {
    let (mut kept, mut moved, mut from) = (0, 0, 0);
    while let Some(found) = memchr(b'\r', &bytes[from..]) {
        let at = from + found;
        from = at + 1;
        if bytes.get(from) == Some(&b'\n') {
            bytes.copy_within(moved..at, kept);
            (kept, moved) = (kept + at - moved, from);
        }
    }
    if kept < moved {
        bytes.copy_within(moved.., kept);
    }
    kept + bytes.len() - moved
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::lines::FieldCut;

    fn decode(output: &[u8], piece: usize, max_record: usize) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let decoding = Decoding::Fields(FieldCut::at_first_tab());
        let (mut decoder, mut records) = (Decoder::new(&decoding, false, max_record), Vec::new());
        for mut piece in output.chunks(piece).chain([&[][..]]) {
            decoder.read(&mut piece, &mut records)?;
        }
        Ok(records)
    }

    #[test]
    fn crlf_ends_a_line_and_a_lone_cr_is_data() {
        for piece in 1..20 {
            let found = decode(b"a\t1\r\nb\rc\t2\n\r\nd\r", piece, 100).unwrap();
            let expected = [("a", "1"), ("b\rc", "2"), ("", ""), ("d\r", "")]
                .map(|(key, value)| (key.into(), value.into()));
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_long_record_is_refused_however_it_arrives() {
        for piece in 1..20 {
            assert!(decode(b"ab\n123456\n", piece, 5).unwrap_err().to_string().contains("at byte 3"));
        }
    }
}
