//! The order of a phase's tasks.

use serde::{Deserialize, Serialize};

/// A task's place in the order of its phase. The ranges that are cut from a task rank right after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rank(Vec<u32>);

impl Rank {
    pub fn planned(index: usize) -> Self {
        Self(vec![index as u32])
    }

    /// Each cut takes the end of what is left, so a later cut's range comes before an earlier one's.
    pub fn of_cut(&self, cut: u32) -> Self {
        Self([&self.0[..], &[u32::MAX - cut]].concat())
    }
}
