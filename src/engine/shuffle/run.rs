//! Sorted runs, and the part of one that a reducer reads.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::merge::KeyInterval;
use super::segment::{Marks, RunStorage, Segment};
use crate::messages::error::Result;

/// Records sorted by partition, and then by key. All offsets are within `place`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub(super) place: RunStorage,
    /// Where each partition that has records starts.
    pub(super) starts: Vec<(u32, u64)>,
    pub(super) end: u64,
    pub(super) marks: Marks,
    pub(super) signposts: Vec<Signpost>,
    pub(super) longest_record: usize,
    pub records: u64,
    /// The bytes of its keys and values, repeats included. Known only if it has signposts.
    pub(super) weight: u64,
}

/// For range partitions, which are found without reading the run: a record now and then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signpost {
    pub offset: u64,
    pub weight_before: u64,
    /// The start of its sort key.
    pub key: Vec<u8>,
}

impl Run {
    pub fn is_in_memory(&self) -> bool {
        matches!(self.place, RunStorage::Memory(_))
    }

    /// The stored bytes.
    pub fn length(&self) -> u64 {
        self.starts.first().map_or(0, |(_, start)| self.end - start)
    }

    pub fn partition(&self, partition: u32) -> Option<Segment> {
        let index = self.starts.binary_search_by_key(&partition, |start| start.0).ok()?;
        self.segment(self.starts[index].1..self.starts.get(index + 1).map_or(self.end, |next| next.1))
    }

    /// A segment that holds all keys in `keys`, and a few on either side.
    pub fn around(&self, keys: &KeyInterval) -> Option<Segment> {
        let start = self.signpost_before(&keys.from)?.offset;
        let beyond = keys.to.as_ref().and_then(|to| self.signposts.get(self.signposts_below(to)));
        self.segment(start..beyond.map_or(self.end, |post| post.offset))
    }

    /// The weight of the records whose sort keys are below `bound`.
    pub(super) fn weight_below(&self, bound: &[u8]) -> Result<u64> {
        let Some(post) = self.signpost_before(bound) else { return Ok(0) };
        let mut weight = post.weight_before;
        if let Some(rest) = self.segment(post.offset..self.end) {
            let mut cursor = Cursor::new(rest, 32 << 10);
            while cursor.advance()? && cursor.record().order() < bound {
                weight += cursor.record().weight();
            }
        }
        Ok(weight)
    }

    fn signposts_below(&self, bound: &[u8]) -> usize {
        self.signposts.partition_point(|post| post.key.as_slice() < bound)
    }

    /// The last one below `bound`, or else the first.
    fn signpost_before(&self, bound: &[u8]) -> Option<&Signpost> {
        self.signposts.get(self.signposts_below(bound).saturating_sub(1))
    }

    fn segment(&self, range: Range<u64>) -> Option<Segment> {
        let (place, marks) = (self.place.clone(), self.marks.clone());
        (!range.is_empty()).then_some(Segment { place, range, longest_record: self.longest_record, marks })
    }
}
