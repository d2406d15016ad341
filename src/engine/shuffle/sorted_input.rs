//! What one reducer process reads: a segment of each run. Any key can be found in it without a merge.

use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::layout::Record;
use super::merge::KeyInterval;
use super::segment::Segment;
use crate::messages::error::Result;

/// About the distance between two marks.
const BLOCK: usize = 8 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SortedInput {
    /// In the order of their splits. Another host is told only the keys, and finds these in the shared runs.
    #[serde(skip)]
    pub segments: Vec<Segment>,
    /// A range partition's segments hold a few more records than these.
    pub keys: KeyInterval,
}

/// A record's keys, copied out of its run.
#[derive(Clone, Debug)]
pub struct Keys {
    pub order: Vec<u8>,
    pub key: Vec<u8>,
}

impl Keys {
    fn of(record: Record<'_>) -> Self {
        Self { order: record.order().into(), key: record.key().into() }
    }
}

/// An input that has been parted at some sort key, with the records on either side of it.
pub struct Parted {
    pub below: SortedInput,
    pub rest: SortedInput,
    pub last_below: Option<Keys>,
    pub first_of_rest: Option<Keys>,
}

impl SortedInput {
    /// The stored bytes.
    pub fn length(&self) -> u64 {
        self.segments.iter().map(Segment::length).sum()
    }

    /// Lets its memory and its disk space go as it is read. Nothing may read these records afterwards.
    pub fn for_last_reading(mut self) -> Self {
        // The segments of range partitions overlap.
        let is_exact = self.keys.from.is_empty() && self.keys.to.is_none();
        for segment in &mut self.segments {
            segment.is_last_reading = is_exact;
        }
        self
    }

    pub fn longest_record(&self) -> usize {
        self.segments.iter().map(|segment| segment.longest_record).max().unwrap_or(0)
    }

    /// The same records, in segments that hold no others.
    pub fn exact(self) -> Result<Self> {
        let KeyInterval { from, to } = self.keys;
        let mut input = Self { segments: self.segments, keys: KeyInterval::default() };
        if !from.is_empty() {
            input = input.part_at(&from)?.rest;
        }
        match to {
            Some(to) => Ok(input.part_at(&to)?.below),
            None => Ok(input),
        }
    }

    /// For an input that is [`Self::exact`].
    pub fn part_at(&self, bound: &[u8]) -> Result<Parted> {
        let mut parted =
            Parted { below: Self::default(), rest: Self::default(), last_below: None, first_of_rest: None };
        for segment in &self.segments {
            let (offset, last, first) = seek(segment, bound)?;
            // Of equal keys, those of earlier segments come first.
            if let Some(last) = last {
                parted.below.segments.push(segment.within(segment.range.start..offset));
                if parted.last_below.as_ref().is_none_or(|known| last.order >= known.order) {
                    parted.last_below = Some(last);
                }
            }
            if let Some(first) = first {
                parted.rest.segments.push(segment.within(offset..segment.range.end));
                if parted.first_of_rest.as_ref().is_none_or(|known| first.order < known.order) {
                    parted.first_of_rest = Some(first);
                }
            }
        }
        Ok(parted)
    }

    /// Shows `each` the record at every `step`th stored byte, with the number of such bytes that it holds.
    pub(super) fn probe(&self, step: u64, mut each: impl FnMut(Record<'_>, u64)) -> Result<()> {
        let mut skip = step / 2;
        for segment in &self.segments {
            let (marks, mut wanted) = (segment.marks(), segment.range.start + skip);
            let (mut cursor, mut end) = (Cursor::new(segment.clone(), BLOCK), segment.range.start);
            while wanted < segment.range.end {
                let nearest = marks[..marks.partition_point(|mark| *mark <= wanted)].last();
                if let Some(&mark) = nearest.filter(|mark| **mark > end) {
                    (cursor, end) = (Cursor::new(segment.within(mark..segment.range.end), BLOCK), mark);
                }
                while end <= wanted {
                    end = if cursor.advance()? {
                        end + cursor.record().stored().len() as u64
                    } else {
                        return Ok(());
                    };
                }
                let hits = (end - wanted).div_ceil(step);
                each(cursor.record(), hits);
                wanted += hits * step;
            }
            skip = wanted - segment.range.end;
        }
        Ok(())
    }
}

/// The offset of the first record whose sort key is not below `bound`, and the records before and at it.
fn seek(segment: &Segment, bound: &[u8]) -> Result<(u64, Option<Keys>, Option<Keys>)> {
    let cursor_at = |offset| Cursor::new(segment.within(offset..segment.range.end), BLOCK);
    let (mut marks, mut offset) = (segment.marks(), segment.range.start);
    while let Some(&middle) = marks.get(marks.len() / 2) {
        let mut cursor = cursor_at(middle);
        if cursor.advance()? && cursor.record().order() < bound {
            (marks, offset) = (&marks[marks.len() / 2 + 1..], middle);
        } else {
            marks = &marks[..marks.len() / 2];
        }
    }
    let (mut cursor, mut last_offset, mut first) = (cursor_at(offset), None, None);
    while cursor.advance()? {
        if cursor.record().order() >= bound {
            first = Some(Keys::of(cursor.record()));
            break;
        }
        last_offset = Some(offset);
        offset += cursor.record().stored().len() as u64;
    }
    let mut last = None;
    if let Some(mut cursor) = last_offset.map(cursor_at)
        && cursor.advance()?
    {
        last = Some(Keys::of(cursor.record()));
    }
    Ok((offset, last, first))
}
