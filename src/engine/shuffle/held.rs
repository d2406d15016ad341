//! A run in memory. It lies in chunks of whole records, so that its last reader can free each as it goes on.
//!
//! The part file then gets the pages that the run gives up, and those cost far less than fresh ones.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::budget::Reservation;
use super::layout::{Record, copy_loosely};
use crate::sys::ResidentMemory;
use crate::sys::sync::lock;

/// One huge page.
const SMALLEST_CHUNK: usize = 2 << 20;

#[derive(Debug)]
struct Chunk {
    range: Range<u64>,
    bytes: Mutex<Bytes>,
}

#[derive(Clone, Debug, Default)]
pub struct Held {
    chunks: Arc<[Chunk]>,
    _reservation: Option<Arc<Reservation>>,
}

impl Held {
    /// The start of `wanted`, as far as it lies in one chunk. None if that has been freed.
    pub fn read(&self, wanted: &Range<u64>, is_last_reading: bool) -> Option<Bytes> {
        let Chunk { range, bytes } =
            self.chunks.get(self.chunks.partition_point(|chunk| chunk.range.end <= wanted.start))?;
        let is_spent = is_last_reading && wanted.start == range.start && range.end <= wanted.end;
        let bytes = if is_spent { std::mem::take(&mut *lock(bytes)) } else { lock(bytes).clone() };
        let within =
            (wanted.start - range.start) as usize..(wanted.end.min(range.end) - range.start) as usize;
        (!bytes.is_empty()).then(|| bytes.slice(within))
    }
}

pub struct HeldWriter {
    chunks: Vec<Chunk>,
    chunk_size: usize,
    /// Of the run's bytes, those that are in no finished chunk.
    left: usize,
    memory: ResidentMemory,
    /// The chunk that is being filled, which part of it is, and where its room ends.
    buffer: Vec<u8>,
    filled: Range<usize>,
    end: usize,
}

impl HeldWriter {
    /// For a run of `size` bytes, after others that have `earlier` bytes.
    pub fn new(size: usize, longest_record: usize, earlier: usize) -> Self {
        // Whole records must leave little of a chunk unused, and a process may have only so many mappings.
        let chunk_size = (64 * longest_record).max(earlier / 1024).max(1).next_multiple_of(SMALLEST_CHUNK);
        let (chunks, memory, buffer) = Default::default();
        Self { chunks, chunk_size, left: size, memory, buffer, filled: 0..0, end: 0 }
    }

    #[inline(always)]
    pub fn append(&mut self, record: Record<'_>) {
        let length = record.header.total();
        if self.filled.end + length > self.end {
            self.start_chunk();
        }
        copy_loosely(record.bytes, &mut self.buffer[self.filled.end..], length);
        self.filled.end += length;
    }

    #[cold]
    fn start_chunk(&mut self) {
        self.end_chunk();
        let size = self.chunk_size.min(self.left);
        let (buffer, start) = self.memory.buffer(size);
        (self.buffer, self.filled, self.end) = (buffer, start..start, start + size);
    }

    fn end_chunk(&mut self) {
        if !self.filled.is_empty() {
            let bytes = Bytes::from(std::mem::take(&mut self.buffer)).slice(self.filled.clone());
            let start = self.chunks.last().map_or(0, |last| last.range.end);
            self.left -= bytes.len();
            self.chunks.push(Chunk { range: start..start + bytes.len() as u64, bytes: bytes.into() });
        }
    }

    pub fn finish(mut self, reservation: Reservation) -> Held {
        self.end_chunk();
        Held { chunks: self.chunks.into(), _reservation: Some(reservation.into()) }
    }
}
