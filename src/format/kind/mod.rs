//! Hadoop's Writable types.

mod class;
#[cfg(test)]
mod tests;
pub mod typed;
pub mod writable;

use std::io;

pub use self::class::{Kind, Schema};
use super::java::{hash_bytes, parse_double, parse_long};

impl Kind {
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
            Self::Text | Self::Bytes | Self::Typed => hash_bytes(1, held),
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
