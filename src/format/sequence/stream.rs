//! A buffered reader that lends its bytes and knows their offset.

use std::io::{self, Read};

use memchr::memmem;

use crate::format::kind::writable::{split_vint, vint_size};
use crate::format::record::malformed;

pub struct Stream<'a> {
    reader: Box<dyn Read + Send + 'a>,
    /// The unread bytes are `buffer[start..end]`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    offset: u64,
    read_size: usize,
}

impl<'a> Stream<'a> {
    pub fn new(reader: Box<dyn Read + Send + 'a>, offset: u64) -> Self {
        Self { reader, buffer: Vec::new(), start: 0, end: 0, offset, read_size: 4 << 10 }
    }

    /// Where the next byte is in the file.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether `wanted` more bytes exist. The buffer grows only as they arrive, so a false length is cheap.
    #[inline]
    pub fn has(&mut self, wanted: usize) -> io::Result<bool> {
        if self.end - self.start >= wanted { Ok(true) } else { self.fill(wanted) }
    }

    fn fill(&mut self, wanted: usize) -> io::Result<bool> {
        const LARGE_READ: usize = 256 << 10;
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < wanted {
            if self.buffer.len() < self.end + self.read_size {
                self.buffer.resize(self.end + self.read_size, 0);
            }
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) => return Ok(false),
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
            self.read_size = (self.read_size * 4).min(LARGE_READ);
        }
        Ok(true)
    }

    #[inline]
    fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        if !self.has(count)? {
            return Err(malformed(format!(
                "the SequenceFile is cut short or damaged: it needs {count} bytes at byte {}, and has {}",
                self.offset,
                self.end - self.start
            )));
        }
        Ok(&self.buffer[self.start..self.start + count])
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> io::Result<&[u8]> {
        self.peek(count)?;
        self.start += count;
        self.offset += count as u64;
        Ok(&self.buffer[self.start - count..self.start])
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N)?);
        Ok(array)
    }

    /// A vint that is a length or a count.
    pub fn size(&mut self) -> io::Result<usize> {
        let offset = self.offset;
        let length = vint_size(self.peek(1)?[0]);
        split_vint(self.take(length)?)
            .and_then(|(size, _)| i32::try_from(size).ok()?.try_into().ok())
            .ok_or_else(|| damaged(offset, "a length is out of range"))
    }

    /// Moves to the next `pattern`, and says whether there is one that starts before offset `limit`.
    pub fn find(&mut self, pattern: &[u8], limit: u64) -> io::Result<bool> {
        while self.offset < limit && self.has(pattern.len())? {
            let unread = &self.buffer[self.start..self.end];
            let found = memmem::find(unread, pattern);
            self.take(found.unwrap_or(unread.len() + 1 - pattern.len()))?;
            if found.is_some() {
                return Ok(self.offset < limit);
            }
        }
        Ok(false)
    }
}

pub fn damaged(offset: u64, cause: impl std::fmt::Display) -> io::Error {
    malformed(format!("the SequenceFile is damaged at byte {offset}: {cause}"))
}
