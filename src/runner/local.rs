//! Running tasks on this machine.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;
use tokio_util::task::TaskTracker;

use super::coordinator::{Accept, Add, Tasks};
use super::engine::blocking;
use crate::engine::task::{JobContext, Task, TaskOutcome, Work};
use crate::engine::{map, reduce};
use crate::messages::error::{Error, Result};
use crate::messages::events::{Attempt, Event, Phase};
use crate::storage::remove_all;
use crate::sys::sync::lock;

const FILES_PER_TASK: usize = 9;
const FILES_PER_PROCESS: usize = 3;

/// Runs a task until an attempt succeeds or the job's limit is reached. It may keep `threads` threads busy.
pub fn run_task(job: &JobContext, work: &Work, threads: usize) -> Result<(Attempt, TaskOutcome)> {
    let settings = &job.settings;
    let mut number = 0;
    loop {
        let (attempt, input) = (work.attempt(number), work.show(settings));
        let _span =
            tracing::debug_span!("task", phase = %attempt.phase, number = attempt.task, input).entered();
        job.events.emit(Event::TaskStarted { attempt, input: input.clone() });
        let task = Task::new(job, attempt, threads);
        let ran = match work {
            Work::Map(splits) => map::run(&task, splits),
            Work::Reduce { segments, keys, .. } => reduce::run(&task, segments, keys, input),
        };
        let error = match ran {
            Ok(outcome) => {
                let outcome = task.finish(outcome);
                job.events.emit(Event::TaskFinished { attempt, report: outcome.report.clone() });
                return Ok((attempt, outcome));
            }
            Err(error) => error,
        };
        let _ = remove_all(&task.folder);
        number += 1;
        let will_retry = number < settings.attempts(attempt.phase)
            && error.is_worth_retrying()
            && !job.cancel.is_cancelled();
        let stages = lock(&task.tally).stages.clone();
        job.events.emit(Event::TaskFailed { attempt, error: error.clone(), will_retry, stages });
        if !will_retry {
            return Err(error);
        }
    }
}

/// Runs a phase's tasks as slots come free, and gives each outcome to `add` with its task's number.
/// The first failure cancels the rest. No task is still running when this returns.
pub async fn run_tasks(job: &Arc<JobContext>, tasks: Tasks, accept: Accept, add: Add<'_>) -> Result<()> {
    let slots = slots_per_task(job, tasks.phase);
    let threads = (job.budget.workers() / tasks.count.unwrap_or(usize::MAX).max(1)).max(slots);
    let (sender, mut receiver) = unbounded_channel();
    let running = TaskTracker::new();
    let start_all = async {
        let (sender, mut rest) = (sender, tasks.work);
        loop {
            let next;
            (next, rest) = match tasks.count {
                Some(_) => (rest.next(), rest),
                None => blocking(move || Ok((rest.next(), rest))).await?,
            };
            let Some(work) = next.transpose()? else { return Ok(()) };
            let permit =
                job.cancel.run_until_cancelled(job.budget.acquire(slots)).await.ok_or(Error::Cancelled)??;
            let (job, accept, sender) = (job.clone(), accept.clone(), sender.clone());
            running.spawn_blocking(move || {
                let outcome = run_task(&job, &work, threads).and_then(|(_, mut outcome)| {
                    if let Some(folder) = outcome.folder.take() {
                        accept(folder.as_ref())?;
                    }
                    Ok(outcome)
                });
                let failed = outcome.is_err();
                let _ = sender.send((work, outcome));
                // Before the slot is free, so that no further task starts.
                if failed {
                    job.cancel.cancel();
                }
                drop(permit);
            });
        }
    };
    let collect_all = async {
        let mut first_error = None;
        let mut stdin = StdinReleaser::default();
        while let Some((work, outcome)) = receiver.recv().await {
            stdin.after(job, &work);
            if let Err(error) = outcome.and_then(|outcome| add(work.attempt(0).task, outcome)) {
                job.cancel.cancel();
                // A cancelled task is only the effect of a failure that may be yet to arrive.
                if matches!(first_error, None | Some(Error::Cancelled)) {
                    first_error = Some(error);
                }
            }
        }
        first_error
    };
    let (started, first_error): (Result<()>, _) =
        tokio::join!(async { start_all.await.inspect_err(|_| job.cancel.cancel()) }, collect_all);
    running.close();
    running.wait().await;
    match first_error {
        None | Some(Error::Cancelled) if started.is_err() => started,
        Some(error) => Err(error),
        None => Ok(()),
    }
}

/// A task takes several slots if one worker's share of memory or of open files is too little for it.
fn slots_per_task(job: &JobContext, phase: Phase) -> usize {
    let settings = &job.settings;
    let combines = phase == Phase::Map && settings.combine.is_some();
    let memory = if combines { 2 * job.budget.sort_buffer(true) } else { 0 };
    let links = if phase == Phase::Map {
        settings.map.links.len() + 2 * usize::from(combines)
    } else {
        settings.reduce.links.len()
    };
    let processes = if settings.job.keep.is_some() { 2 * links + 2 } else { links };
    job.budget.slots_for(memory, FILES_PER_TASK + FILES_PER_PROCESS * processes)
}

/// Frees the copy of a piped stdin up to the first split that is still needed.
#[derive(Default)]
struct StdinReleaser {
    released: u64,
    finished: BTreeMap<u64, u64>,
}

impl StdinReleaser {
    fn after(&mut self, job: &JobContext, work: &Work) {
        // Every split also looks at the first bytes, for a byte-order mark or a header.
        const HEAD: u64 = 1 << 20;
        // Freeing pages that are not on disk yet makes some kernels write them first.
        const LAG: u64 = 1 << 30;
        let counts_lines = job.settings.job.bisect || job.settings.job.skip_bad.is_some();
        let (Some(stdin), Work::Map(splits), false) = (&job.stdin, work, counts_lines) else {
            return;
        };
        let ranges = splits.iter().flat_map(|split| &split.pieces).map(|piece| piece.range.clone());
        self.finished.extend(ranges.map(|Range { start, end }| (start, end)));
        let from = self.released;
        while let Some(end) = self.finished.remove(&self.released) {
            self.released = end;
        }
        stdin.release(from.saturating_sub(LAG).max(HEAD)..self.released.saturating_sub(LAG));
    }
}
