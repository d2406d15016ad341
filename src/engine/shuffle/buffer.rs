//! The sort buffer: records in arrival order, an entry for each, and a table that counts repeats.
//!
//! A record that equals the latest one of its key only raises that one's count, which keeps the order
//! stable. The table pays only where records repeat, so it is tried again and again and rested in between.
//! Every decision depends on the records alone, never on how they were cut into batches.

use std::hash::BuildHasher;

use super::layout::{
    COUNT_AT, LONG_HEADER, Lengths, Padded, Record, SHORT_HEADER, copy_loosely, leading_bytes,
};
use super::sort::{self, Entry, LOOKAHEAD, Partitioning};
use crate::sys::{prefer_huge_pages, prefetch};

pub const BATCH: usize = 512;
/// The table is judged after this many records, and then perhaps rested for `REST` times as many.
const WINDOW: usize = 4096;
const REST: usize = 15;
const FIRST_TABLE: usize = 1 << 10;
/// Room for a header, and for copies and loads of a fixed size.
const SLACK: usize = 64;

/// The bytes at which a buffer is full.
#[derive(Clone, Copy)]
pub struct BufferSize {
    pub most: usize,
    /// While nothing is being counted, a buffer that stays in cache is worth a wider merge.
    pub uncounted: usize,
}

/// A record's body within some bytes.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub lengths: Lengths,
}

/// Gives a key's partition.
pub trait Partition: Fn(Padded<'_>) -> u32 {}
impl<F: Fn(Padded<'_>) -> u32> Partition for F {}

pub struct SortBuffer {
    arena: Vec<u8>,
    used: usize,
    entries: Vec<Entry>,
    size: BufferSize,
    /// One of the two sizes.
    limit: usize,
    partitioning: Partitioning,

    /// A slot holds 32 bits of a key's hash and the offset of the latest record with that hash, or zero.
    table: Vec<u64>,
    filled_slots: usize,
    /// A record before this offset may have a later one that the resting table missed.
    countable_from: usize,
    is_counting: bool,
    left_in_window: usize,
    repeats_in_window: usize,
    /// How many windows the table has seen, and how many it has missed.
    windows: (usize, usize),

    /// Once sorted, each partition that has records with the index of its first entry.
    starts: Vec<(u32, usize)>,
}

impl SortBuffer {
    /// Untouched memory costs nothing, so a small task does not pay for a large buffer.
    pub fn new(size: BufferSize, partitions: u32) -> Self {
        let limit = size.most;
        let (mut arena, mut entries) =
            (vec![0; limit + SLACK], Vec::with_capacity(limit / size_of::<Entry>()));
        prefer_huge_pages(&mut arena);
        prefer_huge_pages(&mut entries);
        Self {
            arena,
            used: 0,
            entries,
            size,
            limit,
            partitioning: Partitioning::new(partitions),
            table: vec![0; FIRST_TABLE],
            filled_slots: 0,
            countable_from: 0,
            is_counting: true,
            left_in_window: WINDOW,
            repeats_in_window: 0,
            windows: (0, 0),
            starts: Vec::new(),
        }
    }

    /// Makes it as good as new.
    pub fn clear(&mut self) {
        self.limit = self.size.most;
        self.arena.truncate(self.limit + SLACK);
        self.arena.shrink_to_fit();
        self.entries.clear();
        self.windows = (0, 0);
        self.table = vec![0; FIRST_TABLE];
        (self.used, self.filled_slots, self.countable_from) = (0, 0, 0);
        (self.is_counting, self.left_in_window, self.repeats_in_window) = (true, WINDOW, 0);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.used + size_of::<Entry>() * self.entries.len() + size_of::<u64>() * self.table.len()
            >= self.limit
    }

    /// The bytes that its records take.
    pub fn stored_size(&self) -> usize {
        self.used
    }

    /// Takes records until it is full, and returns how many. `partition` is asked once for each that is stored.
    #[inline]
    pub(super) fn absorb(&mut self, bytes: &[u8], spans: &[Span], partition: &impl Partition) -> usize {
        let mut taken = 0;
        while taken < spans.len() && !self.is_full() {
            let batch = &spans[taken..spans.len().min(taken + self.left_in_window.min(BATCH))];
            let count = match self.is_counting {
                true => self.count_or_append(bytes, batch, partition),
                false => self.append_all(bytes, batch, partition),
            };
            taken += count;
            self.left_in_window -= count;
            if self.left_in_window == 0 {
                self.judge_window();
            }
        }
        taken
    }

    /// Decides, at the end of a window, whether the next records are counted.
    ///
    /// The table goes on for as long as a fifth of the records are repeats. Otherwise it rests for `REST` windows,
    /// and is then tried for one. A buffer that has mostly been filled without it is kept small.
    fn judge_window(&mut self) {
        let (seen, missed) = &mut self.windows;
        if self.is_counting {
            // Repeats of what the table missed go unnoticed, so those that it found stand for more.
            *seen += 1;
            self.is_counting = self.repeats_in_window * (*seen + *missed) >= WINDOW / 5 * *seen;
        } else {
            *missed += REST;
            (self.is_counting, self.countable_from) = (true, self.used);
        }
        self.limit = if *missed > 2 * *seen { self.size.uncounted } else { self.size.most };
        self.left_in_window = if self.is_counting { WINDOW } else { REST * WINDOW };
        self.repeats_in_window = 0;
    }

    #[inline]
    pub(super) fn append_all(&mut self, bytes: &[u8], spans: &[Span], partition: &impl Partition) -> usize {
        for (index, span) in spans.iter().enumerate() {
            self.append(&bytes[span.start as usize..], span.lengths, partition);
            if self.is_full() {
                return index + 1;
            }
        }
        spans.len()
    }

    #[inline]
    fn count_or_append(&mut self, bytes: &[u8], spans: &[Span], partition: &impl Partition) -> usize {
        // A record's slot is asked for two strides ahead, and what that points to one stride ahead.
        const STRIDE: usize = 16;
        let mut tags = [0; 4 * STRIDE];
        let ask_for_slot = |table: &[u64], tags: &mut [u32; 4 * STRIDE], index: usize| {
            if let Some(span) = spans.get(index) {
                let tag = tag_of(&bytes[span.start as usize..], span.lengths.order());
                tags[index % tags.len()] = tag;
                prefetch(table.as_ptr().wrapping_add(home(tag, table.len())));
            }
        };
        (0..2 * STRIDE).for_each(|index| ask_for_slot(&self.table, &mut tags, index));
        let mut repeats = 0;
        let mut taken = spans.len();
        for (index, span) in spans.iter().enumerate() {
            ask_for_slot(&self.table, &mut tags, index + 2 * STRIDE);
            let ahead = self.table[home(tags[(index + STRIDE) % tags.len()], self.table.len())];
            prefetch(self.arena.as_ptr().wrapping_add(ahead as u32 as usize));
            let (tag, body) = (tags[index % tags.len()], &bytes[span.start as usize..]);
            let place = slot_for(&self.table, tag);
            let (slot, latest) = (self.table[place], self.table[place] as u32 as usize);
            if slot != 0 && self.holds(latest, body, span.lengths) {
                repeats += 1;
                let count = &mut self.arena[latest + COUNT_AT];
                if *count < u8::MAX && latest >= self.countable_from {
                    *count += 1;
                    continue;
                }
            }
            self.table[place] = u64::from(tag) << 32 | self.used as u64;
            self.append(body, span.lengths, partition);
            self.filled_slots += usize::from(slot == 0);
            if self.filled_slots > self.table.len() / 2 {
                self.grow_table();
            }
            if self.is_full() {
                taken = index + 1;
                break;
            }
        }
        self.repeats_in_window += repeats;
        taken
    }

    /// Whether the record at `offset` is this one.
    #[inline(always)]
    fn holds(&self, offset: usize, body: &[u8], lengths: Lengths) -> bool {
        let (stored, length) = (&self.arena[offset..], lengths.body());
        if length <= 16
            && let Some((lead, rest)) = stored.split_first_chunk::<SHORT_HEADER>()
        {
            let same_lengths = u32::from_le_bytes(*lead) << 8
                == (lengths.sort | lengths.key << 8 | lengths.value << 16) << 8;
            return same_lengths & (leading_bytes(rest, length) == leading_bytes(body, length));
        }
        let record = Record::at(stored);
        record.header.lengths == lengths && record.body()[..length] == body[..length]
    }

    #[inline(always)]
    fn append(&mut self, body: &[u8], lengths: Lengths, partition: &impl Partition) {
        let length = lengths.body();
        if self.used + length + SLACK > self.arena.len() {
            self.make_room(length);
        }
        let key = Padded { bytes: &body[lengths.sort as usize..], length: lengths.key as usize };
        self.entries.push(self.partitioning.entry(partition(key), body, lengths.order(), self.used));
        let out = &mut self.arena[self.used..];
        let header = lengths.write(&mut out[..LONG_HEADER]);
        copy_loosely(body, &mut out[header..], length);
        self.used += header + length;
    }

    /// The record that fills the buffer may be of any size.
    #[cold]
    fn make_room(&mut self, length: usize) {
        self.arena.reserve_exact(self.used + length + SLACK - self.arena.len());
        self.arena.resize(self.used + length + SLACK, 0);
    }

    #[cold]
    fn grow_table(&mut self) {
        let factor = if self.table.len() * size_of::<u64>() * 16 <= self.size.most { 4 } else { 2 };
        let mut larger = vec![0; factor * self.table.len()];
        prefer_huge_pages(&mut larger);
        for &slot in self.table.iter().filter(|&&slot| slot != 0) {
            let place = slot_for(&larger, (slot >> 32) as u32);
            larger[place] = slot;
        }
        self.table = larger;
    }

    pub fn sort(&mut self) {
        self.starts = sort::sort(&mut self.entries, &self.arena, self.partitioning);
    }

    /// After `sort`: each partition that has records, and those records in order.
    pub fn partitions(&self) -> impl Iterator<Item = (u32, impl Iterator<Item = Record<'_>>)> {
        let ends = self.starts.iter().skip(1).map(|(_, start)| *start).chain([self.entries.len()]);
        self.starts.iter().zip(ends).map(move |(&(partition, start), end)| {
            let records = (start..end).map(move |index| {
                if let Some(&ahead) = self.entries.get(index + LOOKAHEAD) {
                    let address = self.arena.as_ptr().wrapping_add(sort::offset(ahead));
                    prefetch(address);
                    prefetch(address.wrapping_add(64));
                }
                Record::at(&self.arena[sort::offset(self.entries[index])..])
            });
            (partition, records)
        })
    }

    /// All records, in the order of their arrival until the buffer is sorted.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.entries.iter().map(|&entry| Record::at(&self.arena[sort::offset(entry)..]))
    }
}

/// 32 bits of hash, never zero. Keys that share them merely spoil each other's counting.
#[inline(always)]
fn tag_of(order: &[u8], length: usize) -> u32 {
    let hash = if length <= 16 {
        let word = leading_bytes(order, length);
        let product = u128::from((word >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15)
            * u128::from(word as u64 ^ 0xd1b5_4a32_d192_ed03);
        ((product >> 64) as u64 ^ product as u64).wrapping_mul(0x94d0_49bb_1331_11eb)
    } else {
        foldhash::quality::FixedState::default().hash_one(&order[..length])
    };
    (hash >> 32) as u32 | 1
}

/// The high bits choose the slot, so growing the table reads and writes it in order.
#[inline(always)]
fn home(tag: u32, slots: usize) -> usize {
    ((u64::from(tag) * slots as u64) >> 32) as usize
}

#[inline(always)]
fn slot_for(table: &[u64], tag: u32) -> usize {
    let mut place = home(tag, table.len());
    while (table[place] >> 32) as u32 != tag && table[place] != 0 {
        place = (place + 1) & (table.len() - 1);
    }
    place
}
