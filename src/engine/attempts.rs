//! Trying a task until it succeeds.

use std::sync::Mutex;
use std::time::Instant;

use super::context::JobContext;
use super::plan::{ALL_RECORDS, InputFile};
use super::task::{Means, Task};
use super::work::{MapOutput, TaskInput, TaskOutcome, Work};
use super::{map, reduce};
use crate::messages::error::{Error, Result};
use crate::messages::events::{Attempt, Event, TaskReport};
use crate::sys::sync::lock;

/// Each attempt covers the task's range as it was last cut.
pub fn run_task(job: &JobContext, work: Work, means: &Means) -> Result<TaskOutcome> {
    let (work, began) = (Mutex::new(work), Instant::now());
    let mut number = 0;
    loop {
        match run_attempt(job, &work, number, means, began) {
            Err(error) if may_retry(job, lock(&work).attempt(number), &error) => number += 1,
            ended => return ended,
        }
    }
}

/// Whether another attempt follows one that has failed so.
pub fn may_retry(job: &JobContext, attempt: Attempt, error: &Error) -> bool {
    attempt.earlier() + 1 < job.settings.attempts(attempt.phase)
        && error.is_worth_retrying()
        && !job.cancel.is_cancelled()
}

/// The attempt that follows `earlier` ones, at a task that `began` with the first. A failure leaves no files.
pub fn run_attempt(
    job: &JobContext,
    work: &Mutex<Work>,
    earlier: u32,
    means: &Means,
    began: Instant,
) -> Result<TaskOutcome> {
    let attempt = lock(work).attempt(earlier);
    let input = lock(work).show(&job.settings);
    let _span = tracing::debug_span!("task", phase = %attempt.phase, number = attempt.task, input).entered();
    job.events.emit(Event::TaskStarted { attempt, input });
    let task = Task::new(job, work, attempt, means);
    run_stages(&task, began).inspect_err(|error| {
        let _ = task.undo();
        let (will_retry, stages) = (may_retry(job, attempt, error), lock(&task.stats).stages.clone());
        job.events.emit(Event::TaskFailed { attempt, error: error.clone(), will_retry, stages });
    })
}

fn run_stages(task: &Task<'_>, began: Instant) -> Result<TaskOutcome> {
    task.begin()?;
    let mut report = TaskReport::default();
    let partition = match &task.work().input {
        TaskInput::Splits(_) => None,
        TaskInput::Partition(part, input) => Some((*part, input.clone())),
    };
    let mapped = match partition {
        None => map::run(task, &mut report)?,
        Some((part, input)) => reduce::run(task, part, input, &mut report).map(|()| MapOutput::default())?,
    };
    let stats = std::mem::take(&mut *lock(&task.stats));
    (report.counters, report.stages) = (stats.counters, stats.stages);
    let (files, work) = (task.files()?, task.work());
    let used_stdin = used_stdin(task.job, &work);
    Ok(TaskOutcome {
        attempt: task.attempt,
        rank: work.rank.clone(),
        report,
        took: began.elapsed(),
        mapped,
        files,
        seen: task.seen(),
        used_stdin,
    })
}

fn used_stdin(job: &JobContext, work: &Work) -> Vec<std::ops::Range<u64>> {
    // A search counts the lines from the start.
    let may_search = job.settings.job.bisect || job.settings.job.skip_bad.is_some();
    let (TaskInput::Splits(splits), false) = (&work.input, may_search) else { return Vec::new() };
    let pieces = splits.iter().flat_map(|split| &split.pieces);
    let whole = pieces.filter(|piece| piece.file == InputFile::Stdin && piece.records == ALL_RECORDS);
    whole.map(|piece| piece.range.clone()).collect()
}
