//! Counting a reducer's input: its records, its groups of equal keys, and the largest of those.

use super::partition_keys::PartitionKeys;
use crate::engine::shuffle::Record;
use crate::job::Settings;

const HOTTEST: usize = 10;
const SHOWN_BYTES: usize = 200;

#[derive(Default)]
pub struct GroupCount {
    pub count: u64,
    pub records: u64,
    pub bytes: u64,
    /// The current group's records, and its key if it was worth copying.
    size: u64,
    key: Vec<u8>,
    has_key: bool,
    /// The largest groups so far, largest first, and what a group must exceed to join them.
    hottest: Vec<(Vec<u8>, u64)>,
    least_hot: u64,
    /// They are ranked in place of the groups, if the partitioner sees only some fields.
    partition_keys: Option<PartitionKeys>,
}

impl GroupCount {
    pub fn new(job: &Settings) -> Self {
        Self { partition_keys: PartitionKeys::of(job), ..Self::default() }
    }

    /// `ties` says whether the comparator finds its key equal to the last. Different keys may tie.
    #[inline(always)]
    pub fn add(&mut self, record: Record<'_>, ties: bool) {
        if !ties || !(record.is_ordered_by_key() || self.key == record.key()) {
            if let Some(partition_keys) = &mut self.partition_keys {
                partition_keys.add(record.key(), self.records);
            } else if self.size > self.least_hot {
                self.rank();
            }
            (self.count, self.size, self.has_key) = (self.count + 1, 0, false);
        }
        let (key, value) = record.lengths();
        self.size += record.count();
        self.records += record.count();
        self.bytes += record.count() * (key + value) as u64;
        let may_rank = self.size > self.least_hot && self.partition_keys.is_none();
        if !self.has_key && (may_rank || !record.is_ordered_by_key()) {
            self.key.clear();
            self.key.extend_from_slice(record.key());
            self.has_key = true;
        }
    }

    #[cold]
    fn rank(&mut self) {
        let place = self.hottest.partition_point(|(_, size)| *size >= self.size);
        self.hottest.insert(place, (self.key[..self.key.len().min(SHOWN_BYTES)].into(), self.size));
        self.hottest.truncate(HOTTEST);
        self.least_hot = self.hottest.get(HOTTEST - 1).map_or(0, |(_, size)| *size);
    }

    pub fn hottest(mut self) -> Vec<(Vec<u8>, u64)> {
        if let Some(partition_keys) = self.partition_keys {
            let mut hottest = partition_keys.largest(self.records);
            hottest.truncate(HOTTEST);
            hottest.iter_mut().for_each(|(key, _)| key.truncate(SHOWN_BYTES));
            return hottest;
        }
        if self.size > self.least_hot {
            self.rank();
        }
        self.hottest
    }
}
