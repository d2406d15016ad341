//! A buffer that slides over the text of one split, decompressed and decoded.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::mem;
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::format::codec::{Bzip2Blocks, Codec, Unpacker};
use crate::format::marks;
use crate::format::record::{self, malformed};
use crate::format::source::Source;

pub const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const MAX_READ: u64 = 256 << 10;
/// Read beyond the expected end, where a split's last line goes on.
const MIN_READ: u64 = 2 << 10;
/// A guess, which only sizes the buffer for small files.
const COMPRESSION_RATIO: u64 = 4;

enum Stream<'a> {
    Plain(Box<dyn Read + Send + 'a>),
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
    codec: Option<Codec>,
    is_utf16: bool,
}

impl<'a> Window<'a> {
    /// Over the bytes as they are stored.
    pub fn open(source: &'a dyn Source, range: Range<u64>) -> io::Result<Self> {
        Self::reading_ahead(source, range.clone(), range)
    }

    /// For a look at the start of a first split that ends at `end`.
    pub fn probe(source: &'a dyn Source, end: u64) -> io::Result<Self> {
        Self::reading_ahead(source, 0..end, 0..end.min(MAX_READ))
    }

    fn reading_ahead(source: &'a dyn Source, range: Range<u64>, wanted: Range<u64>) -> io::Result<Self> {
        Ok(Self {
            source,
            stream: Stream::Plain(source.open(wanted.clone())?),
            file: source.file(),
            buffer: Vec::new(),
            held: 0..0,
            offset: range.start,
            end: range.end,
            expected_end: wanted.end,
            stored_start: range.start,
            at_eof: false,
            codec: None,
            is_utf16: false,
        })
    }

    /// Starts again on what the bytes unpack to. Nothing may have been consumed.
    pub fn unpack(&mut self, codec: Codec) -> io::Result<()> {
        let range = self.stored_start..self.end;
        self.expected_end = self.expected_end.saturating_sub(range.start).saturating_mul(COMPRESSION_RATIO);
        let stored = self.take_stream();
        self.stream = match codec {
            Codec::Bzip2 => Stream::Bzip2(Box::new(Bzip2Blocks::new(stored, range, self.source))),
            codec => Stream::Plain(Box::new(Unpacker::new(codec, stored, self.source)?)),
        };
        self.codec = Some(codec);
        Ok(())
    }

    pub fn decode_utf16(&mut self) {
        let decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(self.take_stream());
        (self.stream, self.is_utf16) = (Stream::Plain(Box::new(decoder)), true);
    }

    /// All bytes from those held on, for a new stream to be made of.
    fn take_stream(&mut self) -> Box<dyn Read + Send + 'a> {
        let rest = mem::replace(&mut self.stream, Stream::Plain(Box::new(io::empty())));
        let whole = Cursor::new(self.bytes().to_vec()).chain(rest);
        (self.file, self.held, self.offset, self.end, self.at_eof) = (None, 0..0, 0, u64::MAX, false);
        Box::new(whole)
    }

    pub fn codec(&self) -> Option<Codec> {
        self.codec
    }

    pub fn is_utf16(&self) -> bool {
        self.is_utf16
    }

    /// Whether its bytes and offsets are the file's own.
    pub fn is_as_stored(&self) -> bool {
        self.codec.is_none() && !self.is_utf16
    }

    /// The next bytes, as many as a mark takes.
    pub fn head(&mut self) -> io::Result<&[u8]> {
        while !self.at_eof && self.held.len() < marks::HEAD && !marks::is_surely_text(self.bytes()) {
            self.fill()?;
        }
        Ok(&self.bytes()[..self.held.len().min(marks::HEAD)])
    }

    pub fn pass_utf8_mark(&mut self) -> io::Result<()> {
        if self.starts_with(UTF8_MARK)? {
            self.consume(UTF8_MARK.len());
        }
        Ok(())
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

    /// Reads until it holds `count` bytes, or all that are left, and returns what it holds.
    pub fn fill_to(&mut self, count: usize) -> io::Result<&[u8]> {
        while !self.at_eof && self.held.len() < count {
            self.fill()?;
        }
        Ok(self.bytes())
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
