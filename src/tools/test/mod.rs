//! Golden-file tests: a job or a flow runs on a folder's `input`, and must give that folder's `expected`.

mod compare;
mod discover;
mod failure;
mod settings;
mod stderr;
mod suite;
mod update;
mod workdir;

use std::time::Duration;

pub use compare::Mismatch;
pub use discover::{Case, discover};
pub use suite::{Subject, Suite};

#[derive(Debug)]
pub enum Verdict {
    Passed,
    /// `expected` was missing or differed, and has been written.
    Updated,
    Differs(Vec<Mismatch>),
    /// With the cause.
    Failed(String),
}

impl Verdict {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Passed | Self::Updated)
    }
}

#[derive(Debug)]
pub struct Report {
    pub verdict: Verdict,
    /// The end of the stages' stderr, with the engine's warnings.
    pub stderr: String,
    pub time: Duration,
}
