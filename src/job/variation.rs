//! Liberties that Hadoop may take with a job, and that streamrun takes only for `streamrun check`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variation {
    /// How often the combiner runs on each record, if not once.
    pub combiner_rounds: Option<u32>,
    /// The value of each key that goes past the combiner.
    pub uncombined: Option<GroupEnd>,
    /// How the reducer gets each key's values, if not as they were merged.
    pub value_order: Option<ValueOrder>,
    /// Under `-parallel`, the work is cut into this many ranges up front, in place of one for each worker.
    pub ranges: Option<usize>,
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
