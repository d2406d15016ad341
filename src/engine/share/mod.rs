//! Keeping every worker busy with a stage that may be cut.
//!
//! A task hands its stage the input in small bites, so that it knows the stage's pace and most of the input stays
//! in its own hands. Between bites it looks at the [`Board`]. If a worker is idle, and no other task has more time
//! left, it cuts off the end of what it has not yet handed over, and offers that as a new task. Only a task
//! itself ever changes its range, so a cut needs no lock and cannot race with the reading.

mod board;
mod decoded;
mod gauge;
mod pacer;

pub use board::{Board, Queued};
pub use decoded::Decoded;
pub use pacer::{Pacer, Remainder};
