//! Deciding whether a failure calls for a search.

use crate::engine::task::Task;
use crate::job::Chain;
use crate::messages::error::{Ending, Error, Result, StageFailure};

/// The failure in `error`, if it is of a link of `chain` and some input may have caused it.
pub fn suspect<'e>(chain: &Chain, error: &'e Error) -> Option<&'e StageFailure> {
    let Error::Stage(failure) = error else { return None };
    // A stage that stops early fails only on much input, which would frame the wrong lines.
    let is_open = failure.diagnosis.is_none()
        && !matches!(failure.ending, Ending::NotStarted(_) | Ending::StoppedEarly | Ending::LeftRunning);
    (is_open && chain.links.iter().any(|link| link.stage == failure.stage)).then_some(failure)
}

/// A search waits for this, since a failure that a retry cures has no input to blame.
pub fn is_last_attempt(task: &Task<'_>) -> bool {
    task.attempt.earlier() + 1 >= task.job.settings.attempts(task.attempt.phase)
}

/// Under `-bisect`, replaces `error` with the verdict of `search` on which `unit` breaks the chain.
/// Otherwise suggests the flag.
pub fn explain(
    task: &Task<'_>,
    chain: &Chain,
    unit: &str,
    error: Error,
    search: impl FnOnce(&StageFailure) -> Result<Error>,
) -> Error {
    let Some(failure) = suspect(chain, &error) else { return error };
    if !task.job.settings.job.bisect {
        // A shell gives these for a program that it cannot run, whatever the input.
        return match failure.ending {
            Ending::Status(126 | 127) => error,
            _ => error.with_hint(format!(
                "if its input is to blame, add -bisect to find the {unit} that breaks it"
            )),
        };
    }
    if !is_last_attempt(task) {
        return error;
    }
    search(failure).unwrap_or_else(|stopped| error.with_hint(format!("-bisect could not finish: {stopped}")))
}
