//! Finding the `-k` ranges of a key. A short key's separators are all found at once.

use std::ops::Range;

use wide::u8x16;

use super::layout::Padded;
use crate::job::{KeyField, KeySpec};

const SHORT: usize = 32;

pub struct Fields<'a> {
    spec: &'a KeySpec,
    key: Padded<'a>,
    /// A bit for each separator, if the key is short and holds only the bytes 2 to 127.
    separators: Option<u64>,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn new(spec: &'a KeySpec, key: Padded<'a>) -> Self {
        let mut separators = None;
        if let (&[separator], Some(bytes), ..=SHORT) =
            (&spec.separator[..], key.bytes.first_chunk::<SHORT>(), key.length)
        {
            let (mut found, mut odd) = (0, 0);
            for (lane, part) in bytes.as_chunks::<16>().0.iter().enumerate() {
                let part = u8x16::new(*part);
                found |= u64::from(part.simd_eq(u8x16::splat(separator)).to_bitmask()) << (16 * lane);
                // The top bit is set in a byte above 127, and in 0 or 1 less two.
                odd |= u64::from((part | (part - u8x16::splat(2))).to_bitmask()) << (16 * lane);
            }
            let inside = (1 << key.length) - 1;
            separators = (odd & inside == 0).then_some(found & inside);
        }
        Self { spec, key, separators }
    }

    /// True only if the key has no byte below 2 or above 127.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.separators.is_some()
    }

    #[inline(always)]
    pub fn select(&self, range: &KeyField) -> Option<Padded<'a>> {
        let Range { start, end } = match self.separators {
            Some(bits) => range.locate(self.key.length, 1, |from| {
                (bits >> from != 0).then(|| from + (bits >> from).trailing_zeros() as usize)
            }),
            None => self.spec.locate(range, self.key.exact()),
        }?;
        Some(Padded { bytes: &self.key.bytes[start..], length: end - start })
    }
}
