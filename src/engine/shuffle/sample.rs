//! Choosing the boundaries of range partitions, from the map output alone.
//!
//! Each record draws a priority from a hash of its bytes, and the lowest priorities are kept. The sample is
//! therefore the same however the work was cut, and in whatever order it ended. But a record that is repeated
//! a million times gets only one draw, so the keys that weigh most are found in the runs and weighed exactly.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use serde::{Deserialize, Serialize};

use super::run::{LONGEST_BOUNDARY, Run, SIGNPOSTS_PER_RUN};
use crate::messages::error::Result;

/// A key that has one part in this many of the weight is hot. No run's signposts can hide half of that.
const HOT: u64 = SIGNPOSTS_PER_RUN / 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    by_priority: BTreeMap<u64, Drawn>,
    capacity: usize,
    /// Only a priority below this can still be kept.
    threshold: u64,
    /// A combiner leaves about one record for each key, and runs whose weights depend on the cuts.
    counts_keys_only: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Drawn {
    key: Vec<u8>,
    /// Of all its repeats.
    weight: u64,
}

impl Sample {
    pub fn new(partitions: usize, has_combiner: bool) -> Self {
        let capacity = (400 * partitions).clamp(4096, 65_536);
        Self { by_priority: BTreeMap::new(), capacity, threshold: u64::MAX, counts_keys_only: has_combiner }
    }

    /// A record is drawn in proportion to its size.
    #[inline]
    pub fn offer(&mut self, order: &[u8], key: &[u8], value: &[u8]) {
        let value = if self.counts_keys_only { &[] } else { value };
        let draw = foldhash::quality::FixedState::default().hash_one((key, value));
        let size = (key.len() + 1 + value.len()) as u64;
        if u128::from(draw) < u128::from(self.threshold) * u128::from(size) {
            self.add(draw / size, &order[..order.len().min(LONGEST_BOUNDARY)], size);
        }
    }

    fn add(&mut self, priority: u64, key: &[u8], weight: u64) {
        let drawn = self.by_priority.entry(priority).or_insert_with(|| Drawn { key: key.into(), weight: 0 });
        drawn.weight = if self.counts_keys_only { weight } else { drawn.weight + weight };
        if self.by_priority.len() > self.capacity
            && let Some((dropped, _)) = self.by_priority.pop_last()
        {
            self.threshold = dropped;
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.threshold = self.threshold.min(other.threshold);
        self.by_priority.split_off(&self.threshold);
        for (priority, drawn) in other.by_priority {
            if priority < self.threshold {
                self.add(priority, &drawn.key, drawn.weight);
            }
        }
    }

    /// The least sort key of each partition but the first. There are fewer if the keys are too few.
    pub fn boundaries(self, partitions: usize, runs: &[Run]) -> Result<Vec<Vec<u8>>> {
        let weights = self.weights(runs)?;
        let (mut left, mut filled) = (weights.values().sum::<u64>(), 0);
        let mut boundaries = Vec::new();
        for (key, weight) in weights {
            // What a hot key leaves is shared out again among the partitions that remain.
            let open = (partitions - boundaries.len()) as u128;
            if filled > 0 && open > 1 && u128::from(filled + weight / 2) * open > left.into() {
                boundaries.push(key);
                (left, filled) = (left - filled, 0);
            }
            filled += weight;
        }
        Ok(boundaries)
    }

    /// Some keys, each with the weight that it stands for.
    fn weights(self, runs: &[Run]) -> Result<BTreeMap<Vec<u8>, u64>> {
        // A small record stands for all those of its size that were not drawn.
        let least_weight = u64::MAX / self.threshold.max(1);
        let mut weights = BTreeMap::<_, u64>::new();
        for drawn in self.by_priority.into_values() {
            *weights.entry(drawn.key).or_default() += drawn.weight.max(least_weight);
        }
        if self.counts_keys_only {
            return Ok(weights);
        }
        let total = runs.iter().map(|run| run.weight).sum();
        let hot = hot_keys(runs, total)?;
        weights.retain(|key, _| !hot.contains_key(key));
        let (rest, drawn) = (total - hot.values().sum::<u64>(), weights.values().sum::<u64>());
        for weight in weights.values_mut() {
            *weight = (u128::from(*weight) * u128::from(rest) / u128::from(drawn)) as u64;
        }
        weights.extend(hot);
        Ok(weights)
    }
}

fn hot_keys(runs: &[Run], total: u64) -> Result<BTreeMap<Vec<u8>, u64>> {
    let mut estimates = BTreeMap::<&[u8], u64>::new();
    for run in runs {
        let ends = run.signposts.iter().skip(1).map(|next| next.weight_before).chain([run.weight]);
        for (post, end) in
            run.signposts.iter().zip(ends).filter(|(post, _)| post.key.len() <= LONGEST_BOUNDARY)
        {
            *estimates.entry(&post.key).or_default() += end - post.weight_before;
        }
    }
    let mut hot = BTreeMap::new();
    for (key, _) in estimates.into_iter().filter(|(_, estimate)| *estimate >= total / SIGNPOSTS_PER_RUN) {
        let (mut weight, next_key) = (0, [key, &[0]].concat());
        for run in runs {
            weight += run.weight_below(&next_key)? - run.weight_below(key)?;
        }
        if weight > total / HOT {
            hot.insert(key.to_vec(), weight);
        }
    }
    Ok(hot)
}
