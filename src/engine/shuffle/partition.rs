//! Hadoop's hash functions, which decide a key's reducer.

use super::fields::Fields;
use super::layout::Padded;
use crate::format::java;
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
#[inline(always)]
pub fn fields(spec: Option<&KeySpec>, key: Padded<'_>) -> i32 {
    let text = || java::decode(key.exact());
    let Some(spec) = spec else { return text().encode_utf16().fold(0, |hash, unit| step(hash, unit.into())) };
    let mut fields = Fields::new(spec, key);
    let mended;
    if !fields.is_plain() && !key.exact().is_ascii() {
        mended = text();
        fields = Fields::new(spec, Padded::of(mended.as_bytes()));
    }
    let mut hash = 0;
    for range in &spec.ranges {
        hash = fields.select(range).map_or(hash, |field| extend(hash, field.exact()));
    }
    hash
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
        let spec = KeySpec::parse("-k1", b"\t").unwrap();
        assert_eq!(fields(None, Padded::of(b"hello")), 99_162_322);
        assert_eq!(fields(Some(&spec), Padded::of(b"polygenelubricants")), i32::MIN);
        assert_eq!(fields(None, Padded::of("é".as_bytes())), 0xe9);
        assert_eq!(whole_key(Kind::Text, "é".as_bytes()), (31 - 61) * 31 - 87);
    }
}
