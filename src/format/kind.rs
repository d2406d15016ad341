//! Hadoop's Writable types.

use std::io;

use serde::{Deserialize, Serialize};

/// The type of a key or value.
///
/// The engine holds every datum as bytes, in its *held form*: `Text` and `Bytes` as their content,
/// `Typed` as one encoded typed-bytes object, `Null` as nothing, and the rest as Java prints them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Text,
    Bytes,
    Typed,
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    VInt,
    VLong,
    Float,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schema {
    pub key: Kind,
    pub value: Kind,
}

impl Schema {
    pub const TEXT: Self = Self { key: Kind::Text, value: Kind::Text };
}

impl Kind {
    /// From a full or a simple Java class name.
    pub fn from_class(name: &str) -> Option<Self> {
        todo!()
    }

    /// What a text stage is given (TextInputWriter): the held form itself, or one built in `scratch`.
    pub fn for_text_stage<'a>(self, held: &'a [u8], scratch: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        todo!()
    }

    /// Java's `hashCode`.
    pub fn hash(self, held: &[u8]) -> i32 {
        todo!()
    }

    /// Whether held forms, compared as bytes, are in this type's order.
    pub fn sorts_as_held(self) -> bool {
        matches!(self, Self::Text | Self::Bytes | Self::Typed | Self::Null | Self::Boolean)
    }

    /// Appends bytes that sort in this type's order.
    pub fn sort_key(self, held: &[u8], out: &mut Vec<u8>) {
        todo!()
    }
}
