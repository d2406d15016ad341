//! Golden-file tests: a job or a flow runs on a folder's `input`, and must give that folder's `expected`.

mod clock;
mod compare;
mod discover;
mod failure;
mod mirror;
mod numbers;
mod settings;
mod sort;
mod stderr;
mod suite;
mod tested;
mod update;
mod verdict;

pub use compare::{MOST_FILES_SHOWN, Mismatch};
pub use discover::{Case, discover};
pub use settings::parse_timeout;
pub use suite::Suite;
pub use tested::Tested;
pub use verdict::{TestReport, TestVerdict};
