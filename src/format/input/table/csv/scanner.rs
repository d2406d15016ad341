//! Going through a CSV file row by row, and knowing the line.

use std::io;
use std::ops::Range;

use memchr::memchr_iter;

use super::row::{self, Field, NoRow};
use crate::format::input::ending::Ending;
use crate::format::input::reader::Reader;
use crate::format::input::window::Window;
use crate::format::record::malformed;
use crate::format::source::Source;

pub struct Scanner<'a> {
    window: Window<'a>,
    max_record: usize,
    /// Where the current row lies in the window. Rows are consumed many at a time, and their lines counted then.
    row: Range<usize>,
    fields: Vec<Field>,
    /// The window is UTF-8 up to here.
    valid_end: usize,
    /// The line ends that have been consumed, or passed over as a title.
    line_ends: LineEnds,
    /// The file, if it has bytes before these, and how many. Only an error has their lines counted.
    before: Option<(&'a dyn Source, u64)>,
}

/// A file's lines end with LF, CRLF or CR, so the greater count is that of its lines.
#[derive(Clone, Copy, Default)]
struct LineEnds {
    lf: u64,
    cr: u64,
}

impl LineEnds {
    fn add(&mut self, bytes: &[u8]) {
        self.lf += memchr_iter(b'\n', bytes).count() as u64;
        self.cr += memchr_iter(b'\r', bytes).count() as u64;
    }
}

impl<'a> Scanner<'a> {
    /// Starts after the byte-order mark and the lines to be skipped.
    pub fn at_file_start(mut window: Window<'a>, reader: &Reader) -> io::Result<Self> {
        window.pass_utf8_mark()?;
        Ending::Line.skip_many(&mut window, reader.skip_header)?;
        let line_ends = LineEnds { lf: reader.skip_header, cr: reader.skip_header };
        Ok(Self { line_ends, ..Self::new(window, reader) })
    }

    /// Starts at the first row of a later split.
    pub fn within(source: &'a dyn Source, range: Range<u64>, reader: &Reader) -> io::Result<Self> {
        let mut window = Window::open(source, range)?;
        Ending::Line.skip(&mut window)?;
        Ok(Self { before: Some((source, window.offset())), ..Self::new(window, reader) })
    }

    fn new(window: Window<'a>, reader: &Reader) -> Self {
        Self {
            window,
            max_record: reader.max_record,
            row: 0..0,
            fields: Vec::new(),
            valid_end: 0,
            line_ends: LineEnds::default(),
            before: None,
        }
    }

    /// Where the current row starts.
    pub fn offset(&self) -> u64 {
        self.window.offset() + self.row.start as u64
    }

    /// Whether the current row belongs to this split.
    pub fn is_owned(&self) -> bool {
        self.offset() <= self.window.end()
    }

    /// The next `size` bytes, or all that are left.
    pub fn look_ahead(&mut self, size: usize) -> io::Result<&[u8]> {
        let start = self.row.start;
        if self.window.bytes().len() - start < size {
            self.line_ends.add(&self.window.bytes()[..start]);
            self.window.consume(start);
            (self.row, self.valid_end) = (0..0, self.valid_end.saturating_sub(start));
            self.window.fill_to(size)?;
        }
        let bytes = &self.window.bytes()[self.row.start..];
        Ok(&bytes[..size.min(bytes.len())])
    }

    /// The separator that a first line such as `sep=;` names for Excel.
    pub fn pass_separator_hint(&mut self) -> io::Result<Option<u8>> {
        let &[b's', b'e', b'p', b'=', separator @ (b'\t' | b'#'..=b'~'), b'\n' | b'\r'] =
            self.look_ahead(6)?
        else {
            return Ok(None);
        };
        self.row.end = self.row.start + 6;
        self.pass_row();
        Ok(Some(separator))
    }

    /// False if nothing follows them.
    pub fn pass_empty_lines(&mut self) -> io::Result<bool> {
        const LONGEST: usize = 1024;
        loop {
            let ahead = self.look_ahead(LONGEST)?;
            let blanks = ahead.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            match ahead.get(blanks) {
                Some(b'\n' | b'\r') => self.row.end = self.row.start + blanks + 1,
                Some(_) => return Ok(true),
                None => return Ok(blanks == LONGEST),
            }
            self.pass_row();
        }
    }

    /// Cuts the current row into fields. False at the end of the file.
    #[inline(always)]
    pub fn read_row(&mut self, separator: u8) -> io::Result<bool> {
        let cause = loop {
            let bytes = &self.window.bytes()[self.row.start..];
            let held = bytes.len();
            match row::parse(bytes, self.window.at_eof(), separator, &mut self.fields) {
                Ok(length) => {
                    self.row.end = self.row.start + length;
                    if self.row.end > self.valid_end {
                        self.check_utf8()?;
                    }
                    return Ok(length > 0);
                }
                // Doubling keeps the work on a long row linear.
                Err(NoRow::Unfinished) if held <= self.max_record => self.look_ahead(2 * held + 1)?,
                Err(cause) => break cause,
            };
        };
        Err(self.error(match cause {
            NoRow::NeverClosed => "a quoted field is never closed".into(),
            NoRow::BadlyClosed => "a quoted field runs over several lines, and goes on after its closing quote".into(),
            NoRow::Unfinished => format!(
                "the row is longer than the limit of {} bytes; look for an unclosed quote, or raise -maxRecord",
                self.max_record
            ),
        }))
    }

    /// Checks all that is held, but fails only for the current row.
    fn check_utf8(&mut self) -> io::Result<()> {
        let from = self.valid_end.max(self.row.start);
        let rest = &self.window.bytes()[from..];
        self.valid_end = from + str::from_utf8(rest).map_or_else(|error| error.valid_up_to(), str::len);
        if self.valid_end >= self.row.end {
            return Ok(());
        }
        let byte = self.window.bytes()[self.valid_end];
        let cause = format!(
            "the byte 0x{byte:02x} is not UTF-8; name the file's encoding, as in -decode 'iconv -f WINDOWS-1252 -t UTF-8'"
        );
        Err(self.error_at(self.valid_end, cause))
    }

    /// The current row with its line end, and its fields.
    #[inline]
    pub fn row(&self) -> (&[u8], &[Field]) {
        (&self.window.bytes()[self.row.clone()], &self.fields)
    }

    #[inline]
    pub fn pass_row(&mut self) {
        let has_lf_left = self.window.bytes().get(self.row.end) == Some(&b'\n');
        self.row.end += usize::from(has_lf_left);
        self.row.start = self.row.end;
    }

    /// An error that names the line on which the current row starts.
    pub fn error(&self, cause: String) -> io::Error {
        self.error_at(self.row.start, cause)
    }

    fn error_at(&self, index: usize, cause: String) -> io::Error {
        match self.line_at(index) {
            Ok(line) => malformed(format!("line {line}: {cause}")),
            Err(error) => error,
        }
    }

    fn line_at(&self, index: usize) -> io::Result<u64> {
        let mut line_ends = self.line_ends;
        line_ends.add(&self.window.bytes()[..index]);
        if let Some((source, length)) = self.before {
            let mut earlier = Window::open(source, 0..length)?;
            while earlier.end_index() > 0 && !earlier.fill_to(1)?.is_empty() {
                let count = earlier.end_index().min(earlier.bytes().len());
                line_ends.add(&earlier.bytes()[..count]);
                earlier.consume(count);
            }
        }
        Ok(line_ends.lf.max(line_ends.cr) + 1)
    }
}
