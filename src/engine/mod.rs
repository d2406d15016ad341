//! A record's path: from the input's splits through the mapper, the shuffle and the reducer to the output.
//!
//! The [`Coordinator`] makes each phase's tasks. A [`Crew`] runs them, here or elsewhere, and gives back their
//! outcomes. The coordinator alone adds those up, puts them in order and commits them.

mod advice;
mod assembly;
mod attempts;
mod bisect;
mod blocks;
pub mod commit;
mod context;
mod coordinator;
mod crew;
mod map;
mod partitions;
mod phases;
pub mod plan;
mod rank;
mod reduce;
mod reuse;
mod share;
pub mod shuffle;
mod start;
mod task;
mod totals;
mod work;

pub use attempts::{may_retry, run_attempt, run_task};
pub use context::{JobContext, Resources, Site};
pub use coordinator::Coordinator;
pub use crew::{Crew, Deliveries, Delivery, Tasks, blocking};
pub use reuse::Shelf;
pub use share::{Board, Queued};
pub use start::{Started, look};
pub use task::Means;
pub use work::{TaskInput, TaskOutcome, Work};
