//! Counting a reducer's records by the fields that the partitioner hashes, since those decide what cannot be spread.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::job::{KeySpec, Partitioner, Settings};

/// When twice as many keys have been counted, only this many of the largest stay.
const KEPT: usize = 256;
/// Fields that agree in so many bytes count as the same.
const LONGEST: usize = 1024;

/// It counts runs of records whose partition keys are equal.
pub struct PartitionKeys {
    spec: KeySpec,
    /// Whether each partition key comes in one run. If not, and there are many, their totals may come out low.
    are_neighbours: bool,
    /// The present run's partition key, and the number of records before it.
    current: Vec<u8>,
    run_start: u64,
    /// Any key that starts with these bytes belongs to the run. Empty if a key's start cannot tell.
    lead: Vec<u8>,
    /// Room for the next key's partition key.
    next: Vec<u8>,
    totals: BTreeMap<Vec<u8>, u64>,
    least_kept: u64,
}

impl PartitionKeys {
    /// None if the partitioner sees whole keys.
    pub fn of(job: &Settings) -> Option<Self> {
        let Partitioner::Fields(Some(spec)) = &job.partitioner else { return None };
        Some(Self {
            spec: spec.clone(),
            are_neighbours: job.groups.is_ok(),
            current: Vec::new(),
            run_start: 0,
            lead: Vec::new(),
            next: Vec::new(),
            totals: BTreeMap::new(),
            least_kept: 0,
        })
    }

    /// Notes a new key, which comes after `records` records.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8], records: u64) {
        if !self.lead.is_empty() && key.starts_with(&self.lead) {
            return;
        }
        self.select(key);
        if self.next != self.current {
            self.end_run(records);
            std::mem::swap(&mut self.current, &mut self.next);
        }
    }

    /// The keys with the most of all the `records`, largest first.
    pub fn largest(mut self, records: u64) -> Vec<(Vec<u8>, u64)> {
        self.end_run(records);
        self.take_largest()
    }

    /// Sets `next` and `lead`.
    fn select(&mut self, key: &[u8]) {
        self.next.clear();
        self.lead.clear();
        let mut lead_length = 0;
        for (index, range) in self.spec.ranges.iter().enumerate() {
            let place = self.spec.locate(range, key).unwrap_or(key.len()..key.len());
            lead_length = lead_length.max(place.end + self.spec.separator.len());
            if index > 0 {
                self.next.extend_from_slice(&self.spec.separator);
            }
            self.next.extend_from_slice(&key[place.start..place.end.min(place.start + LONGEST)]);
        }
        if lead_length <= key.len().min(LONGEST) {
            self.lead.extend_from_slice(&key[..lead_length]);
        }
    }

    fn end_run(&mut self, records: u64) {
        let size = records - std::mem::replace(&mut self.run_start, records);
        if size == 0 || (self.are_neighbours && size <= self.least_kept) {
            return;
        }
        *self.totals.entry(self.current.clone()).or_default() += size;
        if self.totals.len() == 2 * KEPT {
            let largest = self.take_largest();
            self.least_kept = largest[KEPT - 1].1;
            self.totals.extend(largest);
        }
    }

    fn take_largest(&mut self) -> Vec<(Vec<u8>, u64)> {
        let mut totals = Vec::from_iter(std::mem::take(&mut self.totals));
        totals.sort_by_key(|(_, total)| Reverse(*total));
        totals.truncate(KEPT);
        totals
    }
}
