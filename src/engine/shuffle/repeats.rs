//! The table that finds a key's latest record in a sort buffer.
//!
//! It may forget a key, which only costs a record that could have been counted. So it never searches: a key's hash
//! names a bucket of two slots, and a new key pushes the older one out. That keeps it small enough for the cache.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use super::layout::Record;
use crate::sys::{prefer_huge_pages, prefetch};

/// A slot has a record's offset in these bits, and above them a tag from its key's hash, which is never zero.
const OFFSET_BITS: u32 = 25;
pub const LARGEST_OFFSET: usize = (1 << OFFSET_BITS) - 1;
const FIRST_BUCKETS: usize = 1 << 10;
/// From index `16 - n`, a mask for the first `n` of 16 bytes.
const KEEP: &[u8] = [[u8::MAX; 16], [0; 16]].as_flattened();

#[derive(Clone, Copy, Default)]
pub struct KeyHash(u32);

impl KeyHash {
    /// Of the first `length` bytes of `order`.
    #[inline(always)]
    pub fn of(order: &[u8], length: usize) -> Self {
        let hash = match (
            order.first_chunk(),
            KEEP.get(16_usize.wrapping_sub(length)..).and_then(<[u8]>::first_chunk),
        ) {
            (Some(bytes), Some(keep)) => of_short(u128::from_le_bytes(*bytes) & u128::from_le_bytes(*keep)),
            _ => of_any(&order[..length]),
        };
        Self(hash as u32 | 1 << 31)
    }

    #[inline(always)]
    fn is_tag_of(self, slot: u32) -> bool {
        (self.0 ^ slot) >> OFFSET_BITS == 0
    }
}

#[inline(always)]
fn of_short(word: u128) -> u64 {
    let product = u128::from((word >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15)
        * u128::from(word as u64 ^ 0xd1b5_4a32_d192_ed03);
    ((product >> 64) as u64 ^ product as u64).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32
}

#[inline(never)]
fn of_any(key: &[u8]) -> u64 {
    if key.len() > 16 {
        return foldhash::fast::FixedState::default().hash_one(key);
    }
    let mut padded = [0; 16];
    padded[..key.len()].copy_from_slice(key);
    of_short(u128::from_le_bytes(padded))
}

pub struct Repeats {
    /// A power of two of them, each with its newer slot first.
    buckets: Vec<[u32; 2]>,
    keys: usize,
}

impl Repeats {
    pub fn new() -> Self {
        Self { buckets: vec![[0; 2]; FIRST_BUCKETS], keys: 0 }
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.buckets[..])
    }

    #[inline(always)]
    fn index(&self, hash: KeyHash) -> usize {
        hash.0 as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: KeyHash) {
        prefetch(self.buckets.as_ptr().wrapping_add(self.index(hash)));
    }

    /// The offset of the latest record of a key with this hash, if it is known.
    #[inline(always)]
    pub fn latest(&self, hash: KeyHash) -> Option<usize> {
        let [newer, older] = self.buckets[self.index(hash)];
        let slot = select_unpredictable(hash.is_tag_of(newer), newer, older);
        hash.is_tag_of(slot).then_some(slot as usize & LARGEST_OFFSET)
    }

    #[inline(always)]
    pub fn note(&mut self, hash: KeyHash, offset: usize) {
        let index = self.index(hash);
        let [newer, older] = self.buckets[index];
        let slot = hash.0 & !(LARGEST_OFFSET as u32) | offset as u32;
        self.buckets[index] = [slot, select_unpredictable(hash.is_tag_of(newer), older, newer)];
        self.keys += usize::from(!hash.is_tag_of(newer) & !hash.is_tag_of(older));
    }

    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.keys > self.buckets.len() * 5 / 4
    }

    /// Its records are in `arena`.
    #[cold]
    pub fn grow(&mut self, factor: usize, arena: &[u8]) {
        let mut larger = Self { buckets: vec![[0; 2]; factor * self.buckets.len()], keys: 0 };
        prefer_huge_pages(&mut larger.buckets);
        let mut offsets: Vec<_> = self.buckets.as_flattened().to_vec();
        offsets.retain(|slot| *slot != 0);
        for (index, slot) in offsets.iter().enumerate() {
            let offset = *slot as usize & LARGEST_OFFSET;
            prefetch(
                arena.as_ptr().wrapping_add(*offsets.get(index + 16).unwrap_or(&0) as usize & LARGEST_OFFSET),
            );
            let record = Record::at(&arena[offset..]);
            larger.note(KeyHash::of(record.body(), record.header.lengths.order()), offset);
        }
        *self = larger;
    }
}
