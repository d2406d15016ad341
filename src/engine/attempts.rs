//! Trying a task until it succeeds.

use std::sync::Mutex;
use std::time::Instant;

use super::context::JobContext;
use super::plan::{ALL_RECORDS, InputFile};
use super::task::{Means, Task};
use super::work::{MapOutput, TaskInput, TaskOutcome, Work};
use super::{map, reduce};
use crate::messages::error::Result;
use crate::messages::events::{Event, TaskReport};
use crate::sys::sync::lock;

/// Each attempt covers the task's range as it was last cut.
pub fn run_task(job: &JobContext, work: Work, means: &Means) -> Result<TaskOutcome> {
    let (work, began) = (Mutex::new(work), Instant::now());
    let mut number = 0;
    loop {
        let attempt = lock(&work).attempt(number);
        let input = lock(&work).show(&job.settings);
        let _span =
            tracing::debug_span!("task", phase = %attempt.phase, number = attempt.task, input).entered();
        job.events.emit(Event::TaskStarted { attempt, input });
        let task = Task::new(job, &work, attempt, means);
        let error = match run_attempt(&task, began) {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        let _ = task.undo();
        number += 1;
        let will_retry = number < job.settings.attempts(attempt.phase)
            && error.is_worth_retrying()
            && !job.cancel.is_cancelled();
        let stages = lock(&task.stats).stages.clone();
        job.events.emit(Event::TaskFailed { attempt, error: error.clone(), will_retry, stages });
        if !will_retry {
            return Err(error);
        }
    }
}

fn run_attempt(task: &Task<'_>, began: Instant) -> Result<TaskOutcome> {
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
