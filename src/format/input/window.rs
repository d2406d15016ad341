//! A buffer that slides over the text of one split, decompressed and decoded.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::mem;
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::format::codec::{Bzip2Blocks, Codec};
use crate::format::record::{self, malformed};
use crate::format::source::Source;

const MAX_READ: u64 = 256 << 10;
/// Read beyond the expected end, where a split's last line goes on.
const MIN_READ: u64 = 2 << 10;
/// A guess, which only sizes the buffer for small files.
const COMPRESSION_RATIO: u64 = 4;

enum Stream<'a> {
    Plain(Box<dyn Read + 'a>),
    Bzip2(Box<Bzip2Blocks<'a>>),
}

impl Read for Stream<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(stream) => stream.read(out),
            Self::Bzip2(stream) => stream.read(out),
        }
    }
}

/// Offsets count bytes of text: from the start of the file, or for bzip2 from the split's first block.
pub struct Window<'a> {
    source: &'a dyn Source,
    stream: Stream<'a>,
    file: Option<&'a File>,
    buffer: Vec<u8>,
    held: Range<usize>,
    offset: u64,
    end: u64,
    expected_end: u64,
    stored_start: u64,
    at_eof: bool,
    is_utf16: bool,
}

impl<'a> Window<'a> {
    pub fn open(source: &'a dyn Source, codec: Option<Codec>, range: Range<u64>) -> io::Result<Self> {
        Self::reading_ahead(source, codec, range.clone(), range)
    }

    /// For a look at the start of a first split that ends at `end`.
    pub fn probe(source: &'a dyn Source, codec: Option<Codec>, end: u64) -> io::Result<Self> {
        Self::reading_ahead(source, codec, 0..end, 0..end.min(MAX_READ))
    }

    fn reading_ahead(
        source: &'a dyn Source,
        codec: Option<Codec>,
        range: Range<u64>,
        wanted: Range<u64>,
    ) -> io::Result<Self> {
        let stored = source.open(wanted.clone())?;
        let guess = wanted.end.saturating_sub(wanted.start).saturating_mul(COMPRESSION_RATIO);
        let (stream, text, expected_end) = match codec {
            None => (Stream::Plain(stored), range.clone(), wanted.end),
            Some(Codec::Bzip2) => {
                (Stream::Bzip2(Box::new(Bzip2Blocks::new(stored, range.clone()))), 0..u64::MAX, guess)
            }
            Some(codec) => (Stream::Plain(codec.reader(stored)?), 0..u64::MAX, guess),
        };
        Ok(Self {
            source,
            stream,
            file: source.file().filter(|_| codec.is_none()),
            buffer: Vec::new(),
            held: 0..0,
            offset: text.start,
            end: text.end,
            expected_end,
            stored_start: range.start,
            at_eof: false,
            is_utf16: false,
        })
    }

    /// A binary key may start with the mark's two bytes too. The lines of such a file end in a one-byte LF.
    pub fn has_utf16_mark(&mut self) -> io::Result<bool> {
        const HEAD: usize = 64 << 10;
        let line_ends = match (self.starts_with(b"\xff\xfe")?, self.starts_with(b"\xfe\xff")?) {
            (true, _) => [*b"\n\0", *b"\r\0"],
            (_, true) => [*b"\0\n", *b"\0\r"],
            _ => return Ok(false),
        };
        while !self.at_eof && self.held.len() <= HEAD {
            self.fill()?;
        }
        let head = &self.bytes()[..self.held.len().min(HEAD)];
        let has_plain_lf = if self.held.len() > HEAD { head.contains(&b'\n') } else { head.ends_with(b"\n") };
        let (units, odd_byte) = head.as_chunks();
        Ok(!has_plain_lf || (odd_byte.is_empty() && units.iter().any(|unit| line_ends.contains(unit))))
    }

    pub fn decode_utf16(&mut self) {
        let rest = mem::replace(&mut self.stream, Stream::Plain(Box::new(io::empty())));
        let whole = Cursor::new(self.bytes().to_vec()).chain(rest);
        self.stream = Stream::Plain(Box::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(whole)));
        (self.file, self.held, self.end, self.at_eof, self.is_utf16) = (None, 0..0, u64::MAX, false, true);
    }

    pub fn is_utf16(&self) -> bool {
        self.is_utf16
    }

    /// Whether nothing of the file has been consumed or passed over.
    pub fn at_file_start(&self) -> bool {
        self.stored_start == 0 && self.offset == 0
    }

    /// The bytes that have been read and not consumed.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.held.clone()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.held.clone()]
    }

    /// Of the first of [`Self::bytes`].
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Where the split's range ends. This may be `u64::MAX` until a byte beyond it has been read.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// The index in [`Self::bytes`] of the range's end, which may be beyond them.
    pub fn end_index(&self) -> usize {
        usize::try_from(self.end.saturating_sub(self.offset)).unwrap_or(usize::MAX)
    }

    /// Whether no bytes follow those held.
    pub fn at_eof(&self) -> bool {
        self.at_eof
    }

    /// The file that holds the bytes as they were read, and their offset in it.
    pub fn origin(&self) -> Option<(&'a File, u64)> {
        self.file.map(|file| (file, self.offset))
    }

    #[inline]
    pub fn consume(&mut self, count: usize) {
        self.held.start += count;
        self.offset += count as u64;
    }

    /// Consumes all but the last `count` bytes.
    pub fn keep_last(&mut self, count: usize) {
        self.consume(self.held.len().saturating_sub(count));
    }

    /// Reads only as far as it takes to tell.
    pub fn starts_with(&mut self, prefix: &[u8]) -> io::Result<bool> {
        while !self.at_eof && self.held.len() < prefix.len() && prefix.starts_with(self.bytes()) {
            self.fill()?;
        }
        Ok(self.bytes().starts_with(prefix))
    }

    /// Reads once more, which adds to the held bytes or finds the end of the file.
    pub fn fill(&mut self) -> io::Result<()> {
        if self.held.start > 0 {
            self.buffer.copy_within(self.held.clone(), 0);
            self.held = 0..self.held.len();
        }
        // Reads shrink towards the expected end, and double again beyond it.
        let distance = self.expected_end.abs_diff(self.offset + self.held.end as u64);
        let room = self.held.end..self.held.end + distance.saturating_add(MIN_READ).min(MAX_READ) as usize;
        if self.buffer.len() < room.end {
            self.source.make_room(self.held.len())?;
            self.buffer.resize(room.end, 0);
        }
        let count = loop {
            match self.stream.read(&mut self.buffer[room.clone()]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.held.end += count;
        self.at_eof = count == 0;
        if let Stream::Bzip2(blocks) = &self.stream {
            self.end = blocks.range_length().unwrap_or(u64::MAX);
        }
        Ok(())
    }

    /// The refusal of the record at `index` in [`Self::bytes`].
    pub fn too_long(&self, index: usize, limit: usize) -> io::Error {
        self.placed(record::too_long(self.offset + index as u64, limit))
    }

    /// Adds what an error's offset counts from, if that is not the start of the file.
    pub fn placed(&self, error: io::Error) -> io::Error {
        match (&self.stream, self.stored_start) {
            (Stream::Bzip2(_), start @ 1..) => malformed(format!(
                "in the text that starts with the first bzip2 block from byte {start}: {error}"
            )),
            _ => error,
        }
    }
}
