//! Rerunning a chain that failed, to find the input that breaks it.

mod aim;
mod evidence;
mod explain;
mod keys;
mod search;
mod verdict;

pub use evidence::{Evidence, Recorder};
pub use explain::{explain, is_last_attempt, suspect};
pub use keys::by_key;
pub use search::{Finding, Search};
pub use verdict::Naming;
