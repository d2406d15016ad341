//! Sorting a buffer's records without following a pointer per comparison.
//!
//! An entry is a number: 11 bytes of key, a byte that says how many of them are real or that more follow,
//! and the record's offset. Sorting the numbers is stable, since offsets rise with arrival. Entries that
//! tie and have more key are given their next 11 bytes, and sorted again.

use super::layout::{Record, common_prefix, leading_bytes};
use crate::sys::prefetch;

pub type Entry = u128;

const WIDTH: usize = 11;
/// How many entries ahead a record is asked for.
pub const LOOKAHEAD: usize = 12;

#[inline(always)]
pub fn offset(entry: Entry) -> usize {
    entry as u32 as usize
}

/// The first entries give up their leading bytes to the partition's number.
#[derive(Clone, Copy)]
pub struct Partitioning {
    bytes: usize,
}

impl Partitioning {
    pub fn new(partitions: u32) -> Self {
        Self { bytes: (32 - partitions.saturating_sub(1).leading_zeros()).div_ceil(8) as usize }
    }

    /// `order` starts with the `length` bytes to sort by.
    #[inline(always)]
    pub fn entry(self, partition: u32, order: &[u8], length: usize, offset: usize) -> Entry {
        let width = WIDTH - self.bytes;
        let key = leading_bytes(order, length.min(width));
        let key = if self.bytes == 0 {
            key
        } else {
            u128::from(partition) << (128 - 8 * self.bytes) | key >> (8 * self.bytes)
        };
        key | (length.min(width + 1) as u128) << 32 | offset as u128
    }

    fn partition(self, entry: Entry) -> u32 {
        ((entry >> 96) >> (32 - 8 * self.bytes)) as u32
    }
}

/// Sorts `entries`, and returns each partition that has any with the index of its first.
pub fn sort(entries: &mut [Entry], arena: &[u8], partitioning: Partitioning) -> Vec<(u32, usize)> {
    entries.sort_unstable();
    let mut starts = Vec::new();
    let mut at = 0;
    while let Some(&first) = entries.get(at) {
        let partition = partitioning.partition(first);
        starts.push((partition, at));
        at += entries[at..].partition_point(|&entry| partitioning.partition(entry) == partition);
    }

    let width = WIDTH - partitioning.bytes;
    // Sorted ranges that may hold ties: the bytes that their entries have covered, and how many were the last.
    let mut pending = vec![(0..entries.len(), width, width)];
    while let Some((range, depth, width)) = pending.pop() {
        let mut start = range.start;
        while start + 1 < range.end {
            let digit = entries[start] >> 32;
            let end = start
                + 1
                + entries[start + 1..range.end].iter().take_while(|&&entry| entry >> 32 == digit).count();
            if end - start > 1 && usize::from(digit as u8) > width {
                entries[end..].iter().take(LOOKAHEAD).for_each(|&entry| prefetch(&arena[offset(entry)]));
                let covered = deepen(&mut entries[start..end], arena, depth);
                // The rest of the range waits, so that the group is finished while its records are in cache.
                pending.extend([(end..range.end, depth, width), (start..end, covered, WIDTH)]);
                break;
            }
            start = end;
        }
    }
    starts
}

/// Sorts entries whose keys share `depth` bytes by the next that tell them apart. Returns the new depth.
fn deepen(group: &mut [Entry], arena: &[u8], depth: usize) -> usize {
    let rest = |entry: Entry| {
        let record = Record::at(&arena[offset(entry)..]);
        (&record.body()[depth..], record.header.lengths.order() - depth)
    };
    // What the group shares beyond `depth` is skipped. A few entries give a guess, which the pass checks.
    let (first, length) = rest(group[0]);
    let shared_with = |entry, most: usize| {
        let (other, length) = rest(entry);
        common_prefix(first, other, most.min(length))
    };
    let mut shared =
        [1, 2, 3, 4].iter().fold(length, |most, part| shared_with(group[(group.len() - 1) * part / 4], most));
    let mut index = 0;
    while index < group.len() {
        if let Some(&entry) = group.get(index + LOOKAHEAD) {
            prefetch(arena.as_ptr().wrapping_add(offset(entry)));
            prefetch(arena.as_ptr().wrapping_add(offset(entry) + depth + shared + 16));
        }
        let (order, length) = rest(group[index]);
        let found = common_prefix(first, order, shared.min(length));
        if found < shared {
            // The second time round it is no guess.
            shared = group[index..]
                .iter()
                .try_fold(found, |most, &entry| (most > 0).then(|| shared_with(entry, most)))
                .unwrap_or(0);
            index = 0;
            continue;
        }
        group[index] =
            Partitioning { bytes: 0 }.entry(0, &order[shared..], length - shared, offset(group[index]));
        index += 1;
    }
    sort_level(group);
    depth + shared + WIDTH
}

/// Where many entries tie and have more key, as the URLs of a few sites do, ordering them by arrival would be wasted.
fn sort_level(group: &mut [Entry]) {
    let ties = |one: &Entry, other: &Entry| one >> 32 == other >> 32;
    let goes_on = |entry: Entry| usize::from((entry >> 32) as u8) > WIDTH;
    let has_many_ties = group.len() > 64
        && group[..32].windows(2).filter(|pair| ties(&pair[0], &pair[1]) && goes_on(pair[0])).count() > 1;
    if !has_many_ties {
        return group.sort_unstable();
    }
    group.sort_unstable_by_key(|entry| entry >> 32);
    group.chunk_by_mut(ties).filter(|tied| !goes_on(tied[0])).for_each(<[Entry]>::sort_unstable);
}
