//! Hadoop's hash functions, which decide a key's reducer.

use crate::format::kind::Kind;
use crate::job::KeySpec;

pub fn of_hash(hash: i32, partitions: u32) -> u32 {
    (hash & i32::MAX) as u32 % partitions
}

/// HashPartitioner.
#[inline]
pub fn whole_key(kind: Kind, key: &[u8]) -> i32 {
    if kind == Kind::Text { extend(1, key) } else { kind.hash(key) }
}

/// KeyFieldBasedPartitioner, which works on the key as a Java string.
#[inline]
pub fn fields(spec: Option<&KeySpec>, key: &[u8]) -> i32 {
    let text;
    let key = if key.is_ascii() {
        key
    } else {
        text = String::from_utf8_lossy(key);
        if spec.is_none() {
            return text.encode_utf16().fold(0, |hash, unit| step(hash, unit.into()));
        }
        text.as_bytes()
    };
    match spec {
        Some(spec) => spec.ranges.iter().filter_map(|range| spec.select(range, key)).fold(0, extend),
        None => extend(0, key),
    }
}

#[inline(always)]
fn step(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

/// Eight bytes at a time, so that only one multiplication in eight waits for the one before.
#[inline]
fn extend(hash: i32, bytes: &[u8]) -> i32 {
    let fold = |hash, bytes: &[u8]| bytes.iter().fold(hash, |hash, &byte| step(hash, (byte as i8).into()));
    let (words, rest) = bytes.as_chunks::<8>();
    let hash = words
        .iter()
        .fold(hash, |hash, word| hash.wrapping_mul(31i32.wrapping_pow(8)).wrapping_add(fold(0, word)));
    fold(hash, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_javas() {
        assert_eq!(
            fields(None, b"hello, streaming world"),
            "hello, streaming world".chars().fold(0, |hash, c| step(hash, c as i32))
        );
        assert_eq!(fields(None, b"hello"), 99_162_322);
        assert_eq!(fields(None, "é".as_bytes()), 0xe9);
        assert_eq!(whole_key(Kind::Text, "é".as_bytes()), (31 - 61) * 31 - 87);
    }
}
