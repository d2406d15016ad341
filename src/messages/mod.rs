//! What a job tells its caller: events while it runs, and counters or an error at its end.

pub mod counters;
pub mod error;
pub mod events;
pub mod show;
