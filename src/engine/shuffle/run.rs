//! Sorted runs, and the part of one that a reducer reads.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::layout::Record;
use super::merge::KeyInterval;
use super::packed::Blocks;
use super::segment::{Marks, RunStorage, Segment};
use crate::messages::error::Result;

/// A boundary of range partitions need not be a whole key.
pub const LONGEST_BOUNDARY: usize = 1024;
/// Signposts are spaced by weight, so less than this share of a run lies unseen between two.
pub const SIGNPOSTS_PER_RUN: u64 = 256;

/// Records sorted by partition, and then by key. All offsets are within `place`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
    pub(super) place: RunStorage,
    /// If it is compressed.
    pub(super) blocks: Option<Blocks>,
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

    /// The offsets from which it may be read.
    pub(super) fn entrances(&self) -> impl Iterator<Item = u64> {
        let partitions = self.starts.iter().map(|(_, start)| *start);
        partitions.chain(self.marks.0.iter().copied()).chain(self.signposts.iter().map(|post| post.offset))
    }

    fn signposts_below(&self, bound: &[u8]) -> usize {
        self.signposts.partition_point(|post| post.key.as_slice() < bound)
    }

    /// The last one below `bound`, or else the first.
    fn signpost_before(&self, bound: &[u8]) -> Option<&Signpost> {
        self.signposts.get(self.signposts_below(bound).saturating_sub(1))
    }

    fn segment(&self, range: Range<u64>) -> Option<Segment> {
        let (place, blocks, marks) = (self.place.clone(), self.blocks.clone(), self.marks.clone());
        let longest_record = self.longest_record;
        (!range.is_empty()).then_some(Segment {
            place,
            blocks,
            range,
            longest_record,
            marks,
            is_last_reading: false,
        })
    }
}

/// What is noted about a run as it is written, to find keys in it later.
#[derive(Clone, Copy)]
pub struct Indexing {
    pub has_marks: bool,
    pub has_signposts: bool,
}

/// Takes those notes.
pub(super) struct RunIndexer {
    run: Run,
    marks: Vec<u64>,
    mark_spacing: u64,
    next_mark: u64,
    /// None if there are to be no signposts.
    signpost_spacing: Option<u64>,
    next_signpost: u64,
}

impl RunIndexer {
    /// For a run at the offset `start`. Its `weight` matters only if it has signposts.
    pub fn new(indexing: Indexing, mark_spacing: u64, start: u64, weight: u64) -> Self {
        Self {
            run: Run { end: start, ..Run::default() },
            marks: Vec::new(),
            mark_spacing,
            next_mark: if indexing.has_marks { start } else { u64::MAX },
            signpost_spacing: indexing.has_signposts.then_some(weight / SIGNPOSTS_PER_RUN),
            next_signpost: 0,
        }
    }

    pub fn start_partition(&mut self, partition: u32) {
        self.run.starts.push((partition, self.run.end));
    }

    #[inline(always)]
    pub fn add(&mut self, record: Record<'_>) {
        let run = &mut self.run;
        let offset = run.end;
        if offset >= self.next_mark {
            self.marks.push(offset);
            self.next_mark = offset + self.mark_spacing;
        }
        if let Some(spacing) = self.signpost_spacing {
            let weight_before = run.weight;
            run.weight += record.weight();
            if run.weight > self.next_signpost {
                // One byte more than a boundary has compares with it as the whole key would.
                let key = record.order()[..record.order().len().min(LONGEST_BOUNDARY + 1)].into();
                run.signposts.push(Signpost { offset, weight_before, key });
                self.next_signpost = run.weight + spacing;
            }
        }
        run.end += record.header.total() as u64;
        run.longest_record = run.longest_record.max(record.header.total());
        run.records += record.count();
    }

    /// The run, which is yet to be given its place.
    pub fn finish(self) -> Run {
        Run { marks: self.marks.into(), ..self.run }
    }
}
