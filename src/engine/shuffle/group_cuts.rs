//! Cutting a reducer's input between groups.
//!
//! All the records of a group start their sort keys with the same bytes, so those bytes are a place to cut that
//! no group reaches across. Candidates come from records at even distances, and each is checked against the
//! records on either side of it.

use std::collections::BTreeMap;

use memchr::memmem;

use super::layout::{Padded, Record};
use super::run::LONGEST_BOUNDARY;
use super::sort_key;
use super::sorted_input::SortedInput;
use crate::format::kind::Kind;
use crate::job::{Groups, KeySpec, Order};
use crate::messages::error::Result;

const PROBES_PER_RANGE: usize = 64;
/// After so many candidates that prove to lie within a group, a cut is given up.
const MOST_TRIES: usize = 8;

pub struct GroupCutter<'a> {
    pub groups: &'a Groups,
    pub order: &'a Order,
    pub kind: Kind,
}

/// The records from `start` on, up to the next tail.
pub struct Tail {
    pub start: Vec<u8>,
    pub input: SortedInput,
}

impl GroupCutter<'_> {
    /// Takes up to `count` tails of about `each` stored bytes off the end of `input`, the last one first.
    /// None of them is empty, and nor is what is left.
    pub fn cut(&self, input: &mut SortedInput, count: usize, each: u64) -> Result<Vec<Tail>> {
        let probes = (PROBES_PER_RANGE * (count + 1)).max(512) as u64;
        let step = input.length().div_ceil(probes).max(1);
        let mut sizes = BTreeMap::<Vec<u8>, u64>::new();
        input
            .probe(step, |record, hits| *sizes.entry(self.group_start(record)).or_default() += hits * step)?;
        // Each candidate with about how much lies from there on, the last first.
        let mut behind = 0;
        let mut candidates = Vec::new();
        for (start, size) in sizes.into_iter().rev() {
            behind += size;
            candidates.push((start, behind));
        }
        let mut tails = Vec::new();
        let (mut given, kept) = (0, behind.saturating_sub(each * count as u64));
        for left in (1..=count as u64).rev() {
            // What a large group has taken beyond its share is missing from all the others.
            let whole = behind - given;
            let share = (u128::from(whole) * u128::from(each) / u128::from(kept + each * left).max(1)) as u64;
            for _ in 0..MOST_TRIES {
                let distance = |index: &usize| candidates[*index].1.abs_diff(given + share);
                let Some(nearest) = (0..candidates.len()).min_by_key(distance) else { return Ok(tails) };
                let (start, size) = candidates.remove(nearest);
                if let Some(tail) = self.cut_at(input, start)? {
                    candidates.retain(|(other, _)| *other < tail.start);
                    tails.push(tail);
                    given = size;
                    break;
                }
            }
        }
        Ok(tails)
    }

    fn cut_at(&self, input: &mut SortedInput, start: Vec<u8>) -> Result<Option<Tail>> {
        let start = self.outermost(input, start)?;
        let parted = input.part_at(&start)?;
        let Some((last, first)) = parted.last_below.zip(parted.first_of_rest) else { return Ok(None) };
        if self.kind == Kind::Text && self.first_field(&last.key) == self.first_field(&first.key) {
            return Ok(None);
        }
        *input = parted.below;
        Ok(Some(Tail { start, input: parted.rest }))
    }

    /// In the order of bytes, `a-b` lies between `a` and `a.1`, and so inside their group if `.` ends a field.
    fn outermost(&self, input: &SortedInput, start: Vec<u8>) -> Result<Vec<u8>> {
        let lead = match self.order {
            Order::Natural if self.kind == Kind::Text => 0,
            Order::Fields(spec) if self.groups.leading.is_none() && !spec.ranges[0].reverse => 1,
            _ => return Ok(start),
        };
        let highest = self.groups.separators.iter().map(|separator| separator[0]).max().unwrap_or(0);
        for length in (lead..start.len()).filter(|length| start[*length] < highest) {
            let first = input.part_at(&start[..length])?.first_of_rest;
            if first.is_some_and(|first| first.key == start[lead..length]) {
                return Ok(start[..length].into());
            }
        }
        Ok(start)
    }

    fn first_field<'k>(&self, key: &'k [u8]) -> &'k [u8] {
        &key[..self.first_separator(key).map_or(key.len(), |(at, _)| at)]
    }

    /// Its place and its length.
    fn first_separator(&self, key: &[u8]) -> Option<(usize, usize)> {
        self.groups
            .separators
            .iter()
            .filter_map(|separator| Some((memmem::find(key, separator)?, separator.len())))
            .min()
    }

    /// The bytes with which the sort keys of the record's whole group start, as far as a boundary may go.
    fn group_start(&self, record: Record<'_>) -> Vec<u8> {
        let (key, mut start) = (record.key(), Vec::new());
        match (self.order, self.groups.leading) {
            (Order::Natural, _) if self.kind != Kind::Text => start.extend(record.order()),
            (Order::Natural, _) => start.extend(self.first_field(key).iter().take(self.groups.prefix)),
            (Order::Fields(spec), Some(leading)) => {
                let spec = KeySpec { separator: spec.separator.clone(), ranges: vec![leading] };
                sort_key::encode(&spec, Padded::of(key), &mut start);
            }
            (Order::Fields(spec), None) => {
                // In reverse, a field's bare text comes after all that go on from it.
                let first = spec.ranges[0];
                let end = self
                    .first_separator(key)
                    .map_or(key.len(), |(at, length)| if first.reverse { at + length } else { at });
                let spec = KeySpec { separator: spec.separator.clone(), ranges: vec![first] };
                sort_key::encode(&spec, Padded::of(&key[..end.min(self.groups.prefix)]), &mut start);
                // The byte that ends a text.
                start.pop();
            }
        }
        start.truncate(LONGEST_BOUNDARY);
        start.shrink_to_fit();
        start
    }
}
