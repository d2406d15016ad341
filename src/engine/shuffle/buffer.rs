//! The sort buffer: records in arrival order, an entry for each, and a table that counts repeats.
//!
//! A record that equals the latest one of its key only raises that one's count, which keeps the order
//! stable. The table pays only where records repeat, so it is tried again and again and rested in between.
//! Every decision depends on the records alone, never on how they were cut into batches.

use wide::u8x16;

use super::layout::{COUNT_AT, LONG_HEADER, Lengths, Padded, Record, SHORT_HEADER, copy_loosely};
use super::repeats::{KeyHash, LARGEST_OFFSET, Repeats};
use super::sort::{self, Entry, LOOKAHEAD, Partitioning};
use crate::sys::{prefer_huge_pages, prefetch};

pub const BATCH: usize = 512;
/// The table is judged after this many records, and then perhaps rested for `REST` times as many.
const WINDOW: usize = 4096;
const REST: usize = 15;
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
    longest_record: usize,
    entries: Vec<Entry>,
    size: BufferSize,
    /// One of the two sizes.
    limit: usize,
    partitioning: Partitioning,

    table: Repeats,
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
        assert!(limit <= LARGEST_OFFSET + 1);
        let (mut arena, mut entries) =
            (vec![0; limit + SLACK], Vec::with_capacity(limit / size_of::<Entry>()));
        prefer_huge_pages(&mut arena);
        prefer_huge_pages(&mut entries);
        Self {
            arena,
            used: 0,
            longest_record: 0,
            entries,
            size,
            limit,
            partitioning: Partitioning::new(partitions),
            table: Repeats::new(),
            countable_from: 0,
            is_counting: true,
            left_in_window: WINDOW,
            repeats_in_window: 0,
            windows: (0, 0),
            starts: Vec::new(),
        }
    }

    /// Makes it as good as new, with another [`BufferSize::uncounted`].
    pub fn clear(&mut self, uncounted: usize) {
        self.size.uncounted = uncounted;
        self.limit = self.size.most;
        self.arena.truncate(self.limit + SLACK);
        self.arena.shrink_to_fit();
        self.entries.clear();
        self.windows = (0, 0);
        self.table = Repeats::new();
        (self.used, self.longest_record, self.countable_from) = (0, 0, 0);
        (self.is_counting, self.left_in_window, self.repeats_in_window) = (true, WINDOW, 0);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.used + size_of::<Entry>() * self.entries.len() + self.table.size() >= self.limit
    }

    /// The bytes that its records take.
    pub fn stored_size(&self) -> usize {
        self.used
    }

    pub fn longest_record(&self) -> usize {
        self.longest_record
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
        // A record's bucket is asked for two strides ahead, and what that points to one stride ahead.
        const STRIDE: usize = 24;
        let mut hashes = [KeyHash::default(); BATCH + 2 * STRIDE];
        for (hash, span) in hashes.iter_mut().zip(spans) {
            *hash = KeyHash::of(&bytes[span.start as usize..], span.lengths.order());
        }
        hashes[..2 * STRIDE].iter().for_each(|hash| self.table.prefetch(*hash));
        let mut repeats = 0;
        let mut taken = spans.len();
        for (index, (span, hashes)) in spans.iter().zip(hashes.windows(2 * STRIDE + 1)).enumerate() {
            self.table.prefetch(hashes[2 * STRIDE]);
            let ahead = self.arena.as_ptr().wrapping_add(self.table.latest(hashes[STRIDE]).unwrap_or(0));
            prefetch(ahead);
            prefetch(ahead.wrapping_add(SHORT_HEADER + 15));
            let body = &bytes[span.start as usize..];
            if let Some(latest) = self.table.latest(hashes[0])
                && holds(&self.arena[latest..], body, span.lengths)
            {
                repeats += 1;
                let count = &mut self.arena[latest + COUNT_AT];
                if *count < u8::MAX && latest >= self.countable_from {
                    *count += 1;
                    continue;
                }
            }
            self.append_noted(hashes[0], body, span.lengths, partition);
            if self.is_full() {
                taken = index + 1;
                break;
            }
        }
        self.repeats_in_window += repeats;
        taken
    }

    #[inline(never)]
    fn append_noted(&mut self, hash: KeyHash, body: &[u8], lengths: Lengths, partition: &impl Partition) {
        self.table.note(hash, self.used);
        self.append(body, lengths, partition);
        if self.table.is_crowded() {
            // Each growth reads every key again, so it takes long strides while it is small beside the buffer.
            let room = (self.size.most / 8 / self.table.size()).clamp(2, 8);
            self.table.grow(1 << room.ilog2(), &self.arena);
        }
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
        self.longest_record = self.longest_record.max(header + length);
    }

    /// The record that fills the buffer may be of any size.
    #[cold]
    fn make_room(&mut self, length: usize) {
        self.arena.reserve_exact(self.used + length + SLACK - self.arena.len());
        self.arena.resize(self.used + length + SLACK, 0);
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

/// Whether `stored` starts with this record.
#[inline(always)]
fn holds(stored: &[u8], body: &[u8], lengths: Lengths) -> bool {
    let length = lengths.body();
    if length <= 16
        && let (Some([sort, key, value, _, rest @ ..]), Some(body)) =
            (stored.first_chunk::<{ SHORT_HEADER + 16 }>(), body.first_chunk())
    {
        let equal = u8x16::new(*rest).simd_eq(u8x16::new(*body)).to_bitmask();
        let differences = (u32::from(*sort) ^ lengths.sort)
            | (u32::from(*key) ^ lengths.key)
            | (u32::from(*value) ^ lengths.value);
        return differences | !equal << (32 - length) == 0;
    }
    holds_long(stored, body, lengths)
}

#[inline(never)]
fn holds_long(stored: &[u8], body: &[u8], lengths: Lengths) -> bool {
    let record = Record::at(stored);
    record.header.lengths == lengths && record.body()[..lengths.body()] == body[..lengths.body()]
}
