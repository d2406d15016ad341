//! `-resume` by task: keeping what a chain printed for a split or a partition, and replaying it.
//!
//! What is kept is the chain's own output, before it is partitioned, sorted or written. Replaying goes through
//! the same sink as running, so all that comes after the chain may change without making it stale.
//!
//! Before a phase, the [`Ledger`] looks up each split or partition. A task whose work has kept ranges replays
//! it. Any other runs observed, and makes an offer, which the ledger enters once all of its ranges have come.

mod inputs;
mod keeper;
mod kept;
mod ledger;
mod look_up;
mod recording;
mod replay;
mod shelf;

pub use keeper::Keeper;
pub use ledger::Ledger;
pub use look_up::{Found, look_up_partitions, look_up_splits};
pub use recording::{Produced, run_or_replay};
pub use shelf::Shelf;
