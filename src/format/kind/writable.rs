//! The serialised form of Writables.

use std::io;

use super::class::Kind;
use crate::format::java::{double_to_string, float_to_string, long_to_string, parse_double, parse_long};
use crate::format::record::malformed;
use crate::messages::show::quoted;

impl Kind {
    /// Appends what the Writable's `write` gives.
    #[inline]
    pub fn serialize(self, held: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::Text => {
                write_vint(java_length(held.len())?.into(), out);
                out.extend_from_slice(held);
            }
            Self::Bytes | Self::Typed => {
                out.extend_from_slice(&java_length(held.len())?.to_be_bytes());
                out.extend_from_slice(held);
            }
            _ => self.serialize_scalar(held, out).ok_or_else(|| {
                malformed(format!("{} is not a valid {}", quoted(held), self.simple_name()))
            })?,
        }
        Ok(())
    }

    fn serialize_scalar(self, held: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text | Self::Bytes | Self::Typed => return None,
            Self::Null => {}
            Self::Boolean => out.push(str::from_utf8(held).ok()?.parse::<bool>().ok()?.into()),
            Self::Byte => out.extend(whole::<i8>(held)?.to_be_bytes()),
            Self::Short => out.extend(whole::<i16>(held)?.to_be_bytes()),
            Self::Int => out.extend(whole::<i32>(held)?.to_be_bytes()),
            Self::Long => out.extend(whole::<i64>(held)?.to_be_bytes()),
            Self::VInt => write_vint(whole::<i32>(held)?.into(), out),
            Self::VLong => write_vint(whole(held)?, out),
            Self::Float => out.extend(float(held)?.to_be_bytes()),
            Self::Double => out.extend(parse_double(held)?.to_be_bytes()),
        }
        Some(())
    }

    /// The held form of exactly one serialised Writable: part of `stored`, or what replaces `scratch`.
    #[inline]
    pub fn deserialize<'a>(self, stored: &'a [u8], scratch: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        let held = match self {
            Self::Text => {
                split_vint(stored).filter(|(length, text)| *length == text.len() as i64).map(|(_, text)| text)
            }
            Self::Bytes | Self::Typed => match split_sized(stored)? {
                Some((content, [])) => Some(content),
                _ => None,
            },
            _ => {
                scratch.clear();
                self.print_scalar(stored, scratch).map(|()| &scratch[..])
            }
        };
        held.ok_or_else(|| {
            malformed(format!("{} bytes do not hold one {}", stored.len(), self.simple_name()))
        })
    }

    /// Appends the held form of a serialised number or boolean.
    pub(super) fn print_scalar(self, stored: &[u8], out: &mut Vec<u8>) -> Option<()> {
        match (self, stored) {
            (Self::Null, []) => {}
            (Self::Boolean, [0]) => out.extend_from_slice(b"false"),
            (Self::Boolean, [_]) => out.extend_from_slice(b"true"),
            (Self::Byte, _) => long_to_string(i8::from_be_bytes(stored.try_into().ok()?).into(), out),
            (Self::Short, _) => long_to_string(i16::from_be_bytes(stored.try_into().ok()?).into(), out),
            (Self::Int, _) => long_to_string(i32::from_be_bytes(stored.try_into().ok()?).into(), out),
            (Self::Long, _) => long_to_string(i64::from_be_bytes(stored.try_into().ok()?), out),
            (Self::VInt | Self::VLong, _) => {
                long_to_string(split_vint(stored).filter(|(_, rest)| rest.is_empty())?.0, out);
            }
            (Self::Float, _) => float_to_string(f32::from_be_bytes(stored.try_into().ok()?), out),
            (Self::Double, _) => double_to_string(f64::from_be_bytes(stored.try_into().ok()?), out),
            _ => return None,
        }
        Some(())
    }
}

fn whole<T: TryFrom<i64>>(held: &[u8]) -> Option<T> {
    parse_long(held)?.try_into().ok()
}

/// Read directly, since rounding to a double first could give a neighbour.
pub(super) fn float(held: &[u8]) -> Option<f32> {
    str::from_utf8(held).ok()?.parse().ok()
}

/// A length as the signed 32 bits that Java stores.
#[inline]
pub fn java_length(length: usize) -> io::Result<i32> {
    length
        .try_into()
        .map_err(|_| malformed(format!("{length} bytes are more than Hadoop's formats can hold")))
}

/// Appends what `write` does, after its length in four bytes.
#[inline]
pub fn with_length(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    write(out)?;
    let length = java_length(out.len() - start - 4)?;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// A length or count of four bytes and what follows it, unless it is incomplete.
#[inline]
pub fn split_length(bytes: &[u8]) -> io::Result<Option<(usize, &[u8])>> {
    let Some((length, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let length = i32::from_be_bytes(*length);
    let length = length.try_into().map_err(|_| malformed(format!("a length is negative ({length})")))?;
    Ok(Some((length, rest)))
}

/// The bytes that a length of four bytes announces and what follows them, unless they are incomplete.
#[inline]
pub fn split_sized(bytes: &[u8]) -> io::Result<Option<(&[u8], &[u8])>> {
    Ok(split_length(bytes)?.and_then(|(length, rest)| rest.split_at_checked(length)))
}

/// Appends Hadoop's variable-length form: small numbers as themselves, and others after a byte that gives
/// their sign and size.
#[inline]
pub fn write_vint(number: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&number) {
        return out.push(number as u8);
    }
    let (base, size) = if number < 0 { (-120, !number) } else { (-112, number) };
    let digits = &size.to_be_bytes()[size.leading_zeros() as usize / 8..];
    out.push((base - digits.len() as i8) as u8);
    out.extend_from_slice(digits);
}

/// How many bytes a variable-length number has, from its first.
#[inline]
pub fn vint_size(first: u8) -> usize {
    match first as i8 {
        -112.. => 1,
        first @ -120.. => (-111 - first) as usize,
        first => (-119 - first) as usize,
    }
}

/// A variable-length number and what follows it, unless it is incomplete.
#[inline]
pub fn split_vint(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let (&first, rest) = bytes.split_first()?;
    if first as i8 >= -112 {
        return Some(((first as i8).into(), rest));
    }
    let (digits, rest) = rest.split_at_checked(vint_size(first) - 1)?;
    let size = digits.iter().fold(0, |size, &digit| size << 8 | i64::from(digit));
    Some((if (first as i8) < -120 { !size } else { size }, rest))
}
