//! Hadoop's Writable types.

#[cfg(test)]
mod tests;
pub mod typed;
pub mod writable;

use std::io;

use serde::{Deserialize, Serialize};

use super::java::{parse_double, parse_long};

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
    const ALL: [Self; 13] = [
        Self::Text,
        Self::Bytes,
        Self::Typed,
        Self::Null,
        Self::Boolean,
        Self::Byte,
        Self::Short,
        Self::Int,
        Self::Long,
        Self::VInt,
        Self::VLong,
        Self::Float,
        Self::Double,
    ];

    /// From a full or a simple Java class name.
    pub fn from_class(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| name == kind.class_name() || name == kind.simple_name())
    }

    pub fn class_name(self) -> &'static str {
        match self {
            Self::Text => "org.apache.hadoop.io.Text",
            Self::Bytes => "org.apache.hadoop.io.BytesWritable",
            Self::Typed => "org.apache.hadoop.typedbytes.TypedBytesWritable",
            Self::Null => "org.apache.hadoop.io.NullWritable",
            Self::Boolean => "org.apache.hadoop.io.BooleanWritable",
            Self::Byte => "org.apache.hadoop.io.ByteWritable",
            Self::Short => "org.apache.hadoop.io.ShortWritable",
            Self::Int => "org.apache.hadoop.io.IntWritable",
            Self::Long => "org.apache.hadoop.io.LongWritable",
            Self::VInt => "org.apache.hadoop.io.VIntWritable",
            Self::VLong => "org.apache.hadoop.io.VLongWritable",
            Self::Float => "org.apache.hadoop.io.FloatWritable",
            Self::Double => "org.apache.hadoop.io.DoubleWritable",
        }
    }

    /// The class name without its package.
    pub fn simple_name(self) -> &'static str {
        self.class_name().rsplit('.').next().unwrap_or_default()
    }

    /// What a text stage is given (TextInputWriter): the held form itself, or one built in `scratch`.
    #[inline]
    pub fn for_text_stage<'a>(self, held: &'a [u8], scratch: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        match self {
            Self::Bytes | Self::Typed => Ok(held),
            _ => self.to_text(held, scratch),
        }
    }

    /// Java's `toString`: the held form itself, or text that replaces what `scratch` had.
    #[inline]
    pub fn to_text<'a>(self, held: &'a [u8], scratch: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        scratch.clear();
        match self {
            Self::Null => return Ok(b"(null)"),
            Self::Bytes => {
                for &byte in held {
                    let [high, low] = typed::hex(byte);
                    scratch.extend_from_slice(&[high, low, b' ']);
                }
                scratch.pop();
            }
            Self::Typed => typed::print(held, scratch)?,
            _ => return Ok(held),
        }
        Ok(scratch)
    }

    /// Whether `to_text` gives the held form itself.
    pub fn prints_as_held(self) -> bool {
        !matches!(self, Self::Bytes | Self::Typed | Self::Null)
    }

    /// Java's `hashCode`.
    #[inline]
    pub fn hash(self, held: &[u8]) -> i32 {
        match self {
            Self::Text | Self::Bytes | Self::Typed => hash_bytes(held),
            Self::Null => 0,
            Self::Boolean => i32::from(held != b"true"),
            Self::Byte | Self::Short | Self::Int | Self::Long | Self::VInt | Self::VLong => {
                parse_long(held).unwrap_or_default() as i32
            }
            Self::Float => writable::float(held).unwrap_or_default().to_bits() as i32,
            Self::Double => parse_double(held).unwrap_or_default().to_bits() as i32,
        }
    }

    /// Whether held forms, compared as bytes, are in this type's order.
    pub fn sorts_as_held(self) -> bool {
        matches!(self, Self::Text | Self::Bytes | Self::Typed | Self::Null | Self::Boolean)
    }

    /// Appends bytes that sort in this type's order.
    pub fn sort_key(self, held: &[u8], out: &mut Vec<u8>) {
        const SIGN: u64 = 1 << 63;
        let rank = match self {
            _ if self.sorts_as_held() => return out.extend_from_slice(held),
            Self::Float | Self::Double => {
                let bits = parse_double(held).unwrap_or_default().to_bits();
                if bits & SIGN == 0 { bits | SIGN } else { !bits }
            }
            _ => parse_long(held).unwrap_or_default() as u64 ^ SIGN,
        };
        out.extend_from_slice(&rank.to_be_bytes());
    }
}

/// Starts at 1 and takes `31 * hash + byte` for each signed byte, four at a time to shorten the chain.
#[inline]
fn hash_bytes(bytes: &[u8]) -> i32 {
    let step = |hash: i32, &byte: &u8| hash.wrapping_mul(31).wrapping_add((byte as i8).into());
    let (fours, rest) = bytes.as_chunks::<4>();
    let hash = fours
        .iter()
        .fold(1_i32, |hash, four| hash.wrapping_mul(31_i32.pow(4)).wrapping_add(four.iter().fold(0, step)));
    rest.iter().fold(hash, step)
}
