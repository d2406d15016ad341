//! The `rawbytes` and `typedbytes` protocols between streamrun and a stage.

use std::io;

use super::kind::{Kind, Schema, typed, writable};
use super::record::RecordSink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Raw,
    Typed,
}

impl Binary {
    /// Appends a record as a stage reads it.
    pub fn encode(self, schema: Schema, key: &[u8], value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        for (kind, held) in [(schema.key, key), (schema.value, value)] {
            match (self, kind) {
                (Self::Raw, Kind::Bytes | Kind::Typed) => kind.serialize(held, out)?,
                (Self::Raw, _) => writable::with_length(out, |out| kind.serialize(held, out))?,
                (Self::Typed, _) => kind.to_typed(held, out)?,
            }
        }
        Ok(())
    }

    /// The type of the keys and values that `decode` gives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Raw => Kind::Bytes,
            Self::Typed => Kind::Typed,
        }
    }

    /// Passes on the whole records at the start of `bytes`. Returns the bytes used and the records found.
    pub fn decode(self, bytes: &[u8], sink: &mut dyn RecordSink) -> io::Result<(usize, u64)> {
        let (mut rest, mut records) = (bytes, 0);
        while let Some((key, after_key)) = self.split_datum(rest)?
            && let Some((value, after_value)) = self.split_datum(after_key)?
        {
            sink.record(key, value)?;
            (rest, records) = (after_value, records + 1);
        }
        Ok((bytes.len() - rest.len(), records))
    }

    /// The held form of the first key or value and what follows it, unless it is incomplete.
    #[inline]
    fn split_datum(self, bytes: &[u8]) -> io::Result<Option<(&[u8], &[u8])>> {
        match self {
            Self::Raw => writable::split_sized(bytes),
            Self::Typed => typed::split(bytes),
        }
    }
}
