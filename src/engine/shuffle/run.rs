//! Sorted runs, and the part of one that a reducer reads.

use std::ffi::OsString;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::KeyInterval;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RunStorage {
    /// A file that other hosts can open.
    Shared(OsString),
    #[serde(skip)]
    Memory(Bytes),
    #[serde(skip)]
    Scratch(Arc<File>),
}

/// Records sorted by partition, and then by key. All offsets are within `place`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub(super) place: RunStorage,
    /// Where each partition that has records starts.
    pub(super) starts: Vec<(u32, u64)>,
    pub(super) end: u64,
    /// For range partitions: an offset now and then, with the start of the sort key there.
    pub(super) marks: Vec<(u64, Vec<u8>)>,
    pub(super) longest_record: usize,
    pub records: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub(super) place: RunStorage,
    pub(super) range: Range<u64>,
    pub(super) longest_record: usize,
}

impl Run {
    pub fn is_in_memory(&self) -> bool {
        matches!(self.place, RunStorage::Memory(_))
    }

    pub fn partition(&self, partition: u32) -> Option<Segment> {
        let index = self.starts.binary_search_by_key(&partition, |start| start.0).ok()?;
        self.segment(self.starts[index].1..self.starts.get(index + 1).map_or(self.end, |next| next.1))
    }

    /// A segment that holds all keys in `keys`, and a few on either side.
    pub fn around(&self, keys: &KeyInterval) -> Option<Segment> {
        let marks_below = |bound: &[u8]| self.marks.partition_point(|(_, key)| key.as_slice() < bound);
        let start = self.marks.get(marks_below(&keys.from).saturating_sub(1))?.0;
        let beyond = keys.to.as_ref().and_then(|to| self.marks.get(marks_below(to)));
        self.segment(start..beyond.map_or(self.end, |mark| mark.0))
    }

    fn segment(&self, range: Range<u64>) -> Option<Segment> {
        (!range.is_empty()).then(|| Segment {
            place: self.place.clone(),
            range,
            longest_record: self.longest_record,
        })
    }
}

impl Segment {
    pub fn length(&self) -> u64 {
        self.range.end - self.range.start
    }
}
