//! Hadoop's hash functions, which decide a key's reducer.

use super::fields::Fields;
use super::layout::Padded;
use crate::format::java;

use crate::job::KeySpec;

pub fn of_hash(hash: i32, partitions: u32) -> u32 {
    (hash & i32::MAX) as u32 % partitions
}

/// KeyFieldBasedPartitioner, which works on the key as a Java string.
#[inline(always)]
pub fn fields(spec: Option<&KeySpec>, key: Padded<'_>) -> i32 {
    let text = || java::decode(key.exact());
    let Some(spec) = spec else {
        return text().encode_utf16().fold(0, |hash, unit| java::hash_step(hash, unit.into()));
    };
    let mut fields = Fields::new(spec, key);
    let mended;
    if !fields.is_plain() && !key.exact().is_ascii() {
        mended = text();
        fields = Fields::new(spec, Padded::of(mended.as_bytes()));
    }
    let mut hash = 0;
    for range in &spec.ranges {
        hash = fields.select(range).map_or(hash, |field| java::hash_bytes(hash, field.exact()));
    }
    hash
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::kind::Kind;

    #[test]
    fn hashes_are_javas() {
        let spec = KeySpec::parse("-k1", b"\t").unwrap();
        assert_eq!(fields(None, Padded::of(b"hello")), 99_162_322);
        assert_eq!(fields(Some(&spec), Padded::of(b"polygenelubricants")), i32::MIN);
        assert_eq!(fields(None, Padded::of("é".as_bytes())), 0xe9);
        assert_eq!(Kind::Text.hash("é".as_bytes()), (31 - 61) * 31 - 87);
    }
}
