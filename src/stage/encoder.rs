//! From records to the bytes that a stage reads.

use std::fs::File;
use std::io;

use crate::format::exact;
use crate::format::kind::{Kind, Schema};
use crate::format::lines::{Cut, Lines};
use crate::format::record::RecordSink;
use crate::job::Encoding;

const FLUSH_AT: usize = 128 << 10;

/// Where the encoded bytes go.
pub trait Outlet {
    /// `origin` is a file and an offset that hold the same bytes.
    fn send(&mut self, bytes: &[u8], origin: Option<(&File, u64)>) -> io::Result<()>;

    /// The sender is going to wait for these bytes to be taken.
    fn expect_waits(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Outlet for &mut (dyn FnMut(&[u8]) -> io::Result<()> + Send + '_) {
    fn send(&mut self, bytes: &[u8], _: Option<(&File, u64)>) -> io::Result<()> {
        self(bytes)
    }
}

pub struct Encoder<'a, O> {
    input: O,
    encoding: &'a Encoding,
    schema: Schema,
    buffer: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'a, O: Outlet> Encoder<'a, O> {
    pub fn new(input: O, encoding: &'a Encoding, schema: Schema) -> Self {
        Self { input, encoding, schema, buffer: Vec::new(), scratch: Vec::new() }
    }

    pub fn send_held(&mut self) -> io::Result<()> {
        self.input.send(&self.buffer, None)?;
        self.buffer.clear();
        self.buffer.shrink_to(4 * FLUSH_AT);
        Ok(())
    }

    #[inline(always)]
    fn text(&mut self, kind: Kind, held: &[u8]) -> io::Result<()> {
        match kind {
            Kind::Text if held.len() > FLUSH_AT => {
                self.send_held().and_then(|()| self.input.send(held, None))?
            }
            Kind::Text => self.buffer.extend_from_slice(held),
            _ => self.buffer.extend_from_slice(kind.for_text_stage(held, &mut self.scratch)?),
        }
        Ok(())
    }

    #[inline(always)]
    fn encode(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        match self.encoding {
            Encoding::Pairs(separator) => {
                self.text(self.schema.key, key)?;
                match separator[..] {
                    [byte] => self.buffer.push(byte),
                    _ => self.buffer.extend_from_slice(separator),
                }
                self.text(self.schema.value, value)?;
            }
            Encoding::Lines(separator) => {
                self.text(self.schema.key, key)?;
                if let Some(field) = exact::field(value) {
                    self.buffer.extend_from_slice(separator);
                    self.text(self.schema.value, field)?;
                }
            }
            Encoding::Values => self.text(self.schema.value, value)?,
            Encoding::Keys => self.text(self.schema.key, key)?,
            Encoding::Binary(binary) => return binary.encode(self.schema, key, value, &mut self.buffer),
        }
        self.buffer.push(b'\n');
        Ok(())
    }
}

impl<O: Outlet> RecordSink for Encoder<'_, O> {
    #[inline]
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.encode(key, value)?;
        if self.buffer.len() >= FLUSH_AT { self.send_held() } else { Ok(()) }
    }

    fn repeated(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        if !(2..=256).contains(&times) || key.len() + value.len() > 256 {
            return (0..times).try_for_each(|_| self.record(key, value));
        }
        let start = self.buffer.len();
        self.encode(key, value)?;
        let end = start + (self.buffer.len() - start) * times as usize;
        while self.buffer.len() < end {
            let length = (self.buffer.len() - start).min(end - self.buffer.len());
            self.buffer.extend_from_within(start..start + length);
        }
        if self.buffer.len() >= FLUSH_AT { self.send_held() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.input.expect_waits()?;
        self.send_held()
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        let is_verbatim = match (self.encoding, lines.cut) {
            (Encoding::Values, Cut::Offsets(_)) | (Encoding::Keys, Cut::WholeKey) => true,
            (Encoding::Pairs(separator), _) => lines.already_joined_by(separator),
            _ => false,
        };
        if !is_verbatim {
            return lines.try_for_each(|key, value| self.record(key, value));
        }
        self.send_held()?;
        // Splicing a few pages costs more than copying them.
        self.input.send(lines.bytes, lines.origin.filter(|_| lines.bytes.len() >= 32 << 10))
    }
}
