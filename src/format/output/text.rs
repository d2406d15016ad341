//! TextOutputFormat: key, separator, value and LF.

use std::io::{self, Write};

use crate::format::codec::Compressor;
use crate::format::exact;
use crate::format::kind::{Kind, Schema};
use crate::format::lines::{Cut, Lines};
use crate::format::record::RecordSink;

/// The buffer is written when it has this much, which leaves room for one more line in 256 KiB.
const FULL: usize = 252 << 10;
/// From this size, writing a block by itself costs less than copying it.
const LARGE_BLOCK: usize = 32 << 10;

/// It is given whole lines in each write.
pub enum Destination<'a> {
    Plain(Box<dyn Write + Send + 'a>),
    Encoded(Box<dyn Compressor + 'a>),
}

impl Destination<'_> {
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(file) => file.write_all(bytes),
            Self::Encoded(file) => file.write_all(bytes),
        }
    }
}

pub struct TextWriter<'a> {
    destination: Destination<'a>,
    schema: Schema,
    is_exact: bool,
    prints_as_held: bool,
    separator: Vec<u8>,
    buffer: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'a> TextWriter<'a> {
    pub fn new(destination: Destination<'a>, schema: Schema, separator: &[u8], is_exact: bool) -> Self {
        Self {
            destination,
            is_exact,
            schema,
            prints_as_held: schema.key.prints_as_held() && schema.value.prints_as_held(),
            separator: separator.to_vec(),
            buffer: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub fn close(mut self) -> io::Result<()> {
        self.drain()?;
        match self.destination {
            Destination::Plain(mut file) => file.flush(),
            Destination::Encoded(file) => file.finish(),
        }
    }

    #[inline(always)]
    fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if !self.prints_as_held || (self.is_exact && value.len() <= 1) {
            return self.append_converted(key, value);
        }
        self.buffer.extend_from_slice(key);
        match self.separator[..] {
            [byte] => self.buffer.push(byte),
            _ => self.buffer.extend_from_slice(&self.separator),
        }
        self.buffer.extend_from_slice(value);
        self.buffer.push(b'\n');
        Ok(())
    }

    /// A null key or value is left out with the separator, and a record of two nulls altogether.
    fn append_converted(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let field =
            if self.is_exact && self.schema.value == Kind::Text { exact::field(value) } else { Some(value) };
        let (has_key, has_value) = (self.schema.key != Kind::Null, self.schema.value != Kind::Null);
        if has_key {
            self.buffer.extend_from_slice(self.schema.key.to_text(key, &mut self.scratch)?);
        }
        if has_key && has_value && field.is_some() {
            self.buffer.extend_from_slice(&self.separator);
        }
        if has_value {
            self.buffer
                .extend_from_slice(self.schema.value.to_text(field.unwrap_or_default(), &mut self.scratch)?);
        }
        if has_key || has_value {
            self.buffer.push(b'\n');
        }
        Ok(())
    }

    fn would_write_unchanged(&self, lines: &Lines<'_>) -> bool {
        match (lines.cut, self.schema) {
            (Cut::WholeKey, Schema { key: kind, value: Kind::Null })
            | (Cut::Offsets(_), Schema { key: Kind::Null, value: kind }) => kind.prints_as_held(),
            (Cut::Fields(cut), Schema::TEXT) if self.is_exact => cut.separator == self.separator,
            _ => self.prints_as_held && lines.already_joined_by(&self.separator),
        }
    }

    #[inline(always)]
    fn drain_if_full(&mut self) -> io::Result<()> {
        if self.buffer.len() >= FULL { self.drain() } else { Ok(()) }
    }

    fn drain(&mut self) -> io::Result<()> {
        self.destination.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

impl RecordSink for TextWriter<'_> {
    #[inline(always)]
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.append(key, value)?;
        self.drain_if_full()
    }

    fn repeated(&mut self, key: &[u8], value: &[u8], mut times: u64) -> io::Result<()> {
        while times > 0 {
            let start = self.buffer.len();
            self.append(key, value)?;
            let line = self.buffer.len() - start;
            if line == 0 {
                break;
            }
            let copies = times.min((FULL - start).div_ceil(line) as u64);
            let end = start + line * copies as usize;
            while self.buffer.len() < end {
                let length = (self.buffer.len() - start).min(end - self.buffer.len());
                self.buffer.extend_from_within(start..start + length);
            }
            times -= copies;
            self.drain_if_full()?;
        }
        Ok(())
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        if !self.would_write_unchanged(lines) {
            return lines.try_for_each(|key, value| self.record(key, value));
        }
        if lines.bytes.len() >= LARGE_BLOCK {
            self.drain()?;
            return self.destination.write_all(lines.bytes);
        }
        if self.buffer.len() + lines.bytes.len() >= FULL {
            self.drain()?;
        }
        self.buffer.extend_from_slice(lines.bytes);
        Ok(())
    }
}
