//! The `rawbytes` and `typedbytes` protocols between streamrun and a stage.

use std::io;

use super::kind::{Kind, Schema};
use super::record::RecordSink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Raw,
    Typed,
}

impl Binary {
    /// Appends a record as a stage reads it.
    pub fn encode(self, schema: Schema, key: &[u8], value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        todo!()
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
        todo!()
    }
}
