//! How a command's jobs came out, as data for the program that ran it.

use serde::Serialize;

use crate::messages::counters::Counters;
use crate::messages::error::{Ending, Error};

/// A job that succeeded or was up to date. A loop has one, for all its rounds.
#[derive(Serialize)]
pub struct JobResult {
    /// Empty outside a flow.
    pub name: String,
    /// None if the records were printed, or went to scratch space.
    pub output: Option<String>,
    pub counters: Counters,
}

/// Only a stage's failure has more than a message and a job.
#[derive(Default, Serialize)]
pub struct Failure {
    pub message: String,
    job: Option<String>,
    stage: Option<String>,
    command: Option<String>,
    input: Option<String>,
    exit_status: Option<i32>,
    signal: Option<i32>,
    stderr: Vec<String>,
    hints: Vec<String>,
    culprits: Vec<String>,
    reproduction: Option<String>,
}

impl Failure {
    pub fn of(error: &Error) -> Self {
        let message = error.to_string();
        match error {
            Error::InJob { job, cause } => Self { message, job: Some(job.clone()), ..Self::of(cause) },
            Error::Stage(failure) => {
                let diagnosis = failure.diagnosis.clone().unwrap_or_default();
                Self {
                    message,
                    job: None,
                    stage: Some(failure.stage.clone()),
                    command: Some(failure.command.clone()),
                    input: Some(failure.input.clone()),
                    exit_status: if let Ending::Status(status) = failure.ending {
                        Some(status)
                    } else {
                        None
                    },
                    signal: if let Ending::Signal(number) = failure.ending { Some(number) } else { None },
                    stderr: failure.stderr.clone(),
                    hints: failure.hints.clone(),
                    culprits: diagnosis.culprits,
                    reproduction: diagnosis.reproduction,
                }
            }
            _ => Self { message, ..Self::default() },
        }
    }
}
