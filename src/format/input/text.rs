//! Reading text records: in whole blocks where they are lines, and otherwise one by one.

use std::io;
use std::ops::Range;

use memchr::{memchr, memchr_iter};

use super::ending::{Ending, Found};
use super::reader::{InputFormat, Reader};
use super::window::{UTF8_MARK, Window};
use crate::format::lines::{Cut, FieldCut, Lines};
use crate::format::record::RecordSink;

pub struct TextReader<'a> {
    settings: &'a Reader,
    ending: Ending<'a>,
    fields: Option<&'a FieldCut>,
    window: Window<'a>,
    sink: &'a mut dyn RecordSink,
    count: u64,
}

impl<'a> TextReader<'a> {
    pub fn new(settings: &'a Reader, window: Window<'a>, sink: &'a mut dyn RecordSink) -> Self {
        let fields = match &settings.format {
            InputFormat::KeyValue(cut) => Some(cut),
            _ => None,
        };
        Self { settings, ending: settings.ending(), fields, window, sink, count: 0 }
    }

    /// Passes on the split's records after the first `skipped`, and returns how many there were.
    pub fn read(mut self, skipped: u64) -> io::Result<u64> {
        let mut more = self.ending.skip_many(&mut self.window, skipped)?;
        if more
            && !self.settings.is_verbatim
            && self.window.at_file_start()
            && self.window.starts_with(UTF8_MARK)?
        {
            more = self.pass_record(UTF8_MARK.len())?;
        }
        let in_blocks = self.ending.ends_lines() && self.settings.skip_from_length.is_none();
        while more && self.ending.is_owned(&self.window) {
            more = if in_blocks { self.pass_block()? } else { self.pass_record(0)? };
        }
        Ok(self.count)
    }

    /// Passes on one record, less a byte-order mark of `bom` bytes. False if none can follow.
    fn pass_record(&mut self, bom: usize) -> io::Result<bool> {
        let &Reader { max_record, skip_from_length, .. } = self.settings;
        let skip_from = skip_from_length.unwrap_or(usize::MAX);
        let limit = max_record.min(skip_from).saturating_add(bom);
        let held = |window: &Window<'_>| window.bytes().len();
        let ending = match self.ending.seek(&mut self.window, 0, limit)? {
            Found::Ending(ending) => ending,
            Found::Eof if held(&self.window) == bom => return Ok(false),
            Found::Eof => held(&self.window)..held(&self.window),
            Found::TooLong if skip_from <= max_record => return self.ending.skip(&mut self.window),
            Found::TooLong => return Err(self.window.too_long(0, max_record)),
        };
        let line = &self.window.bytes()[bom.min(ending.start)..ending.start];
        if line.len() + ending.len() < skip_from {
            let mut digits = itoa::Buffer::new();
            let (key, value) = match self.fields {
                Some(cut) => cut.split(line),
                None => (digits.format(self.window.offset()).as_bytes(), line),
            };
            self.sink.record(key, value)?;
            self.count += 1;
        }
        self.window.consume(ending.end);
        Ok(!ending.is_empty())
    }

    /// Passes on all the whole lines of the split that are held, reading on if there are none.
    fn pass_block(&mut self) -> io::Result<bool> {
        let Found::Ending(first) = self.ending.seek(&mut self.window, 0, self.settings.max_record)? else {
            return self.pass_record(0);
        };
        let length = self.block_length(first.end);
        self.check_lengths(first.end..length)?;
        let has_cr =
            matches!(self.ending, Ending::Line) && memchr(b'\r', &self.window.bytes()[..length]).is_some();
        if has_cr && self.settings.needs_offsets && self.fields.is_none() {
            let end = self.window.offset() + length as u64;
            while self.window.offset() < end {
                self.pass_record(0)?;
            }
            return Ok(true);
        }
        let (kept, origin) = match has_cr {
            true => (end_lines_with_lf(&mut self.window.bytes_mut()[..length]), None),
            false => (length, self.window.origin()),
        };
        let cut = self.fields.map_or(Cut::Offsets(self.window.offset()), Cut::Fields);
        let lines = Lines { origin, ..Lines::new(&self.window.bytes()[..kept], cut) };
        self.sink.lines(&lines)?;
        self.count += lines.count;
        self.window.consume(length);
        Ok(true)
    }

    /// Where the last held line of the split ends, given where the first does.
    fn block_length(&self, first_end: usize) -> usize {
        let bytes = self.window.bytes();
        if let Some(last) = self.ending.find(&self.window, self.window.end_index().min(bytes.len())) {
            return last.end;
        }
        // An LF may yet follow a last CR.
        let decided = bytes[first_end..].strip_suffix(b"\r").unwrap_or(&bytes[first_end..]);
        first_end + self.ending.last_line_end(decided).map_or(0, |last| last + 1)
    }

    /// Refuses a long line among whole ones. It strides by the limit, so it seldom has anything to do.
    fn check_lengths(&self, mut lines: Range<usize>) -> io::Result<()> {
        let limit = self.settings.max_record;
        while lines.len() > limit {
            let stride = &self.window.bytes()[lines.start..=lines.start + limit];
            let last =
                self.ending.last_line_end(stride).ok_or_else(|| self.window.too_long(lines.start, limit))?;
            lines.start += last + 1;
        }
        Ok(())
    }
}

/// Turns each CRLF and lone CR into LF, and returns the new length.
fn end_lines_with_lf(lines: &mut [u8]) -> usize {
    const STEP: usize = 4096;
    let mut copy = [0; STEP];
    let mut kept = 0;
    for start in (0..lines.len()).step_by(STEP) {
        // Searching a copy lets one search run while the lines move down.
        let part = &mut copy[..STEP.min(lines.len() - start)];
        part.copy_from_slice(&lines[start..start + part.len()]);
        let mut from = 0;
        for cr in memchr_iter(b'\r', part).chain([part.len()]) {
            let before_lf = lines.get(start + cr + 1) == Some(&b'\n');
            lines[kept..kept + cr - from].copy_from_slice(&part[from..cr]);
            kept += cr - from;
            if cr < part.len() && !before_lf {
                lines[kept] = b'\n';
                kept += 1;
            }
            from = cr + 1;
        }
    }
    kept
}
