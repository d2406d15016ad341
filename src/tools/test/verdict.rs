//! What became of a test.

use std::time::Duration;

use super::compare::Mismatch;

#[derive(Debug)]
pub enum TestVerdict {
    Passed,
    /// `expected` was missing or differed, and has been written.
    Updated,
    Differs(Vec<Mismatch>),
    /// With the cause.
    Failed(String),
}

impl TestVerdict {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Passed | Self::Updated)
    }
}

#[derive(Debug)]
pub struct TestReport {
    pub verdict: TestVerdict,
    /// The end of the stages' stderr, with the engine's warnings.
    pub stderr: String,
    pub time: Duration,
}
