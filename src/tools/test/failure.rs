//! Jobs that fail, which a test may expect.

use super::verdict::TestVerdict;
use crate::flow::{Flow, JobOutcome};
use crate::messages::counters::Counters;
use crate::messages::error::{Ending, Error};

/// Why a test's jobs did not all finish.
#[derive(Default)]
pub struct JobFailures {
    pub message: String,
    /// The message without the commands, which may hold the very words that a test looks for.
    said: String,
    has_not_started: bool,
}

impl JobFailures {
    /// For a test that expects a failure with these `words`.
    pub fn judge(self, words: &str, stderr: &str) -> TestVerdict {
        // A program that is missing fails whatever the input, and so proves nothing.
        if words.is_empty() && self.has_not_started {
            TestVerdict::Failed(self.message)
        } else if self.said.contains(words) || stderr.contains(words) {
            TestVerdict::Passed
        } else {
            TestVerdict::Failed(format!("it failed, but did not say {words:?}\n{}", self.message))
        }
    }
}

/// The counters of all the jobs, if they all finished.
pub fn add_up(flow: &Flow, outcomes: Vec<JobOutcome>) -> Result<Counters, JobFailures> {
    let (mut totals, mut failure) = (Counters::default(), None::<JobFailures>);
    for (job, outcome) in flow.jobs.iter().zip(outcomes) {
        match outcome {
            JobOutcome::Done(counters) => totals.merge(&counters),
            JobOutcome::Failed(error) => {
                let failure = failure.get_or_insert_default();
                failure.message += &format!("{}\n", error.clone().in_job(&job.name));
                failure.said += &format!("{}\n", without_command(error.clone()).in_job(&job.name));
                failure.has_not_started |=
                    matches!(&error, Error::Stage(stage) if matches!(stage.ending, Ending::NotStarted(_)));
            }
            JobOutcome::Kept(_) | JobOutcome::Blocked => {}
        }
    }
    failure.map_or(Ok(totals), Err)
}

fn without_command(mut error: Error) -> Error {
    if let Error::Stage(failure) = &mut error {
        failure.command.clear();
    }
    error
}
