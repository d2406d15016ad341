//! Golden-file tests: a job or a flow runs on a folder's `input`, and must give that folder's `expected`.

mod compare;
mod discover;
mod failure;
mod settings;
mod stderr;
mod suite;
mod update;
mod verdict;
mod workdir;

pub use compare::Mismatch;
pub use discover::{Case, discover};
pub use suite::{Suite, Tested};

pub use verdict::{TestReport, TestVerdict};
