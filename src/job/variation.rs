//! Liberties that Hadoop may take with a job, and that streamrun takes only for `streamrun check`.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::storage::Location;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variation {
    /// How often the combiner runs on each record, if not once.
    pub combiner_rounds: Option<u32>,
    /// The value of each key that goes past the combiner.
    pub uncombined: Option<GroupEnd>,
    /// How the reducer gets each key's values, if not as they were merged.
    pub value_order: Option<ValueOrder>,
    /// Under `-parallel`, the work is cut into this many ranges up front, in place of one for each worker.
    pub ranges: Option<usize>,
    /// Of each of these files, which are in order, only these stretches are read.
    pub sample: Vec<(Location, Vec<Stretch>)>,
}

impl Variation {
    /// None if all of `file` is read.
    pub fn sample_of(&self, file: &Location) -> Option<&[Stretch]> {
        let index = self.sample.binary_search_by(|(sampled, _)| sampled.cmp(file)).ok()?;
        Some(&self.sample[index].1)
    }
}

/// The first records of one of a file's splits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub range: Range<u64>,
    pub records: u64,
    /// What those records hold.
    pub bytes: u64,
    /// Whether a smaller split size could have cut it.
    pub may_be_split: bool,
}

impl Stretch {
    /// The numbers of the records in each of its splits.
    pub fn split(&self, size: u64) -> impl Iterator<Item = Range<u64>> {
        let records = self.records;
        let count = if self.may_be_split { self.bytes.div_ceil(size).min(records).max(1) } else { 1 };
        (0..count).map(move |index| records * index / count..records * (index + 1) / count)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupEnd {
    First,
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValueOrder {
    Reversed,
    Ascending,
    Descending,
    Shuffled { seed: u64 },
}
