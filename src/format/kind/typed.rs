//! Typed bytes: objects that start with a code for their type.

use std::cmp::Ordering;
use std::io;
use std::ops::Range;

use super::class::Kind;
use super::writable::{split_length, split_sized, with_length};
use crate::format::java::compare_strings;
use crate::format::record::malformed;

/// How deep vectors, lists and maps may nest.
const MAX_DEPTH: usize = 200;

const BYTES: u8 = 0;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
/// The first of the codes that applications define. Hadoop uses it for Writables with no code of their own.
const WRITABLE: u8 = 50;
const LAST_CUSTOM: u8 = 200;
const LIST_END: u8 = 255;

/// The types of codes 1 to 6, with their sizes.
const SCALARS: [(Kind, usize); 6] = [
    (Kind::Byte, 1),
    (Kind::Boolean, 1),
    (Kind::Int, 4),
    (Kind::Long, 8),
    (Kind::Float, 4),
    (Kind::Double, 8),
];

fn scalar(code: u8) -> Option<(Kind, usize)> {
    SCALARS.get(usize::from(code).wrapping_sub(1)).copied()
}

impl Kind {
    /// Appends a datum as one typed-bytes object.
    pub fn to_typed(self, held: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let (code, stored_as) = match self {
            Self::Bytes => (BYTES, self),
            Self::Byte => (1, self),
            Self::Boolean => (2, self),
            Self::Int | Self::VInt => (3, Self::Int),
            Self::Long | Self::VLong => (4, Self::Long),
            Self::Float => (5, self),
            Self::Double => (6, self),
            Self::Text => (STRING, Self::Bytes),
            Self::Typed => {
                out.extend_from_slice(held);
                return Ok(());
            }
            Self::Null | Self::Short => {
                out.push(WRITABLE);
                return with_length(out, |out| {
                    Self::Bytes.serialize(self.class_name().as_bytes(), out)?;
                    self.serialize(held, out)
                });
            }
        };
        out.push(code);
        stored_as.serialize(held, out)
    }
}

/// The first object and what follows it, unless it is incomplete.
#[inline]
pub fn split(bytes: &[u8]) -> io::Result<Option<(&[u8], &[u8])>> {
    Ok(skip(bytes, 0)?.map(|rest| bytes.split_at(bytes.len() - rest.len())))
}

#[inline]
fn skip(bytes: &[u8], depth: usize) -> io::Result<Option<&[u8]>> {
    let Some((&code, body)) = bytes.split_first() else { return Ok(None) };
    match (code, scalar(code)) {
        (_, Some((_, size))) => Ok(body.get(size..)),
        (BYTES | STRING | WRITABLE..=LAST_CUSTOM, _) => Ok(split_sized(body)?.map(|(_, rest)| rest)),
        (VECTOR | LIST | MAP, _) => skip_container(code, body, depth + 1),
        _ => Err(malformed(format!("{code} is not a typed-bytes type code"))),
    }
}

fn skip_container(code: u8, mut rest: &[u8], depth: usize) -> io::Result<Option<&[u8]>> {
    if depth > MAX_DEPTH {
        return Err(malformed(format!("typed bytes nest deeper than the limit of {MAX_DEPTH} levels")));
    }
    let mut items = usize::MAX;
    if code != LIST {
        let Some((count, body)) = split_length(rest)? else { return Ok(None) };
        (items, rest) = (if code == MAP { count * 2 } else { count }, body);
        // Every item takes two bytes or more, so much that is incomplete need not be walked.
        if items > rest.len() / 2 {
            return Ok(None);
        }
    }
    for _ in 0..items {
        if let (LIST, [LIST_END, after @ ..]) = (code, rest) {
            return Ok(Some(after));
        }
        let Some(after) = skip(rest, depth)? else { return Ok(None) };
        rest = after;
    }
    Ok(Some(rest))
}

/// Appends Java's `toString` of exactly one object.
pub(super) fn print(object: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let whole = matches!(skip(object, 0)?, Some([]));
    match whole.then(|| print_first(object, out)) {
        Some(Some(_)) => Ok(()),
        _ => Err(malformed(format!("{} bytes do not hold one typed-bytes object", object.len()))),
    }
}

/// Prints the first object, whose depth `skip` has checked, and returns what follows it.
fn print_first<'a>(bytes: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (&code, body) = bytes.split_first()?;
    if let Some((kind, size)) = scalar(code) {
        let (stored, rest) = body.split_at_checked(size)?;
        return kind.print_scalar(stored, out).map(|()| rest);
    }
    if code == LIST {
        return print_items(body, usize::MAX, out)?.get(1..);
    }
    let (length, body) = split_length(body).ok()??;
    match code {
        VECTOR => return print_items(body, length, out),
        MAP => return print_map(body, length, out),
        STRING => out.extend_from_slice(body.get(..length)?),
        _ => out.extend(body.get(..length)?.iter().flat_map(|&byte| hex(byte))),
    }
    body.get(length..)
}

fn print_items<'a>(mut rest: &'a [u8], most: usize, out: &mut Vec<u8>) -> Option<&'a [u8]> {
    out.push(b'[');
    for index in 0..most {
        if rest.first() == Some(&LIST_END) {
            break;
        }
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        rest = print_first(rest, out)?;
    }
    out.push(b']');
    Some(rest)
}

/// Java reads a map into a `TreeMap`, so it prints in key order, with the last value of a repeated key.
fn print_map<'a>(mut rest: &'a [u8], count: usize, out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let start = out.len();
    let mut entries: Vec<(&[u8], Range<usize>)> = Vec::new();
    for _ in 0..count {
        let from = out.len();
        let value = print_first(rest, out)?;
        let key = &rest[..rest.len() - value.len()];
        out.push(b'=');
        rest = print_first(value, out)?;
        entries.push((key, from..out.len()));
    }
    entries.reverse();
    entries.sort_by(|left, right| compare_keys(left.0, right.0));
    entries.dedup_by_key(|entry| entry.0);
    let unsorted = start..out.len();
    out.push(b'{');
    for (index, (_, text)) in entries.into_iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        out.extend_from_within(text);
    }
    out.push(b'}');
    out.drain(unsorted);
    Some(rest)
}

/// Java's natural order. Where it has none, and fails, keys go by their codes and then their bytes.
fn compare_keys(left: &[u8], right: &[u8]) -> Ordering {
    let (Some((&code, left)), Some((other_code, right))) = (left.split_first(), right.split_first()) else {
        return left.cmp(right);
    };
    let content = |body| <[u8]>::get(body, 4..).unwrap_or_default();
    let signed =
        |body: &[u8]| body.iter().fold(0, |bits, &byte| bits << 8 | i64::from(byte)) << (64 - 8 * body.len());
    let real = |body| match signed(body) {
        bits @ ..0 => bits ^ i64::MAX,
        bits => bits,
    };
    code.cmp(other_code).then_with(|| match (code, scalar(code)) {
        (_, Some((Kind::Float | Kind::Double, _))) => real(left).cmp(&real(right)),
        (_, Some(_)) => signed(left).cmp(&signed(right)),
        (STRING, _) => compare_strings(content(left), content(right)),
        (VECTOR | LIST | MAP, _) => left.cmp(right),
        _ => content(left).cmp(content(right)),
    })
}

pub fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)])
}
