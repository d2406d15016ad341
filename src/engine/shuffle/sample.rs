//! Choosing the boundaries of range partitions from a sample of the map output.
//!
//! Each record draws a priority from its split and position, and the lowest priorities are kept. The sample
//! is therefore the same whatever the workers, the memory or the order in which tasks end.

use serde::{Deserialize, Serialize};

/// A boundary need not be a whole key.
pub const LONGEST_BOUNDARY: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// The priority, the record's size and the start of its sort key.
    items: Vec<(u64, u32, Vec<u8>)>,
    capacity: usize,
    /// Only a priority below this can still be kept.
    threshold: u64,
    state: u64,
}

impl Sample {
    pub fn new(partitions: usize) -> Self {
        Self { capacity: (400 * partitions).clamp(4096, 65_536), threshold: u64::MAX, ..Self::default() }
    }

    pub fn start_split(&mut self, index: usize) {
        self.state = fastrand::Rng::with_seed(index as u64).u64(..);
    }

    /// A record is drawn in proportion to its size.
    #[inline]
    pub fn offer(&mut self, order: &[u8], size: usize) {
        let mut random = fastrand::Rng::with_seed(self.state);
        let draw = random.u64(..);
        self.state = random.get_seed();
        if u128::from(draw) < u128::from(self.threshold) * size as u128 {
            self.items.push((
                draw / size as u64,
                size as u32,
                order[..order.len().min(LONGEST_BOUNDARY)].into(),
            ));
            self.trim(2 * self.capacity);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.threshold = self.threshold.min(other.threshold);
        self.items.extend(other.items);
        self.trim(2 * self.capacity);
    }

    fn trim(&mut self, above: usize) {
        if self.items.len() > above {
            self.threshold = self.threshold.min(self.items.select_nth_unstable(self.capacity).1.0);
            self.items.truncate(self.capacity);
        }
    }

    /// The least sort key of each partition but the first. There are fewer if the keys are too few.
    pub fn boundaries(mut self, partitions: usize) -> Vec<Vec<u8>> {
        self.trim(self.capacity);
        self.items.sort_unstable_by(|one, other| one.2.cmp(&other.2));
        // A small record stands for all those of its size that were not drawn.
        let least_weight = u64::MAX / self.threshold.max(1);
        let weight = |group: &[(u64, u32, Vec<u8>)]| {
            group.iter().map(|item| least_weight.max(item.1.into())).sum::<u64>()
        };
        let (mut left, mut filled) = (weight(&self.items), 0);
        let mut boundaries = Vec::new();
        for group in self.items.chunk_by(|one, other| one.2 == other.2) {
            // What a hot key leaves is shared out again among the partitions that remain.
            let open = (partitions - boundaries.len()) as u64;
            if filled > 0 && open > 1 && (filled + weight(group) / 2) * open > left {
                boundaries.push(group[0].2.clone());
                (left, filled) = (left - filled, 0);
            }
            filled += weight(group);
        }
        boundaries
    }
}
