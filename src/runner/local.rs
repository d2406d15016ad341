//! Running tasks on this machine.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::task::TaskTracker;

use crate::engine::{
    Board, Crew, Deliveries, Delivery, JobContext, Means, Queued, Tasks, blocking, run_task,
};
use crate::job::Cutting;
use crate::messages::error::{Error, Result};
use crate::messages::events::Phase;

const FILES_PER_TASK: usize = 9;
const FILES_PER_PROCESS: usize = 3;
/// For each worker, so many planned tasks may be queued, running, or have output that waits for its turn.
const TICKETS_PER_WORKER: usize = 2;

pub struct Local {
    pub workers: usize,
}

impl Crew for Local {
    fn width(&self) -> usize {
        self.workers
    }

    fn is_local(&self) -> bool {
        true
    }

    /// The planned tasks and the ranges that are cut from running ones all go through one queue.
    async fn run(&self, job: &Arc<JobContext>, tasks: Tasks, deliveries: Deliveries) -> Result<()> {
        let slots = slots_per_task(job, tasks.phase);
        let ceiling = Arc::new(Semaphore::new(self.workers));
        let (budget, own) = (job.budget.clone(), ceiling.clone());
        let (board, queue) = Board::new(
            move || (budget.idle_workers() / slots).min(own.available_permits()),
            job.settings.random_cuts,
        );
        // Work that is cut uses the spare workers itself.
        let is_cut = self.workers > 1 && job.settings.cutting(tasks.phase) != Cutting::Never;
        let spread = if is_cut { 1 } else { self.workers / tasks.count.unwrap_or(usize::MAX).max(1) };
        let starter = Starter {
            job,
            slots,
            can_share: self.workers > 1 || job.settings.variation.ranges.is_some(),
            threads: spread.max(slots),
            ceiling,
            deliveries,
            running: TaskTracker::new(),
        };
        let supplied = async { self.supply(job, tasks, board).await.inspect_err(|_| job.cancel.cancel()) };
        let (supplied, started) = tokio::join!(supplied, starter.start_all(queue));
        starter.running.close();
        starter.running.wait().await;
        supplied.and(started)
    }
}

impl Local {
    async fn supply(&self, job: &JobContext, tasks: Tasks, board: Arc<Board>) -> Result<()> {
        let tickets = Arc::new(Semaphore::new(TICKETS_PER_WORKER * self.workers));
        let mut rest = tasks.work;
        loop {
            let next;
            (next, rest) = if tasks.may_block {
                blocking(move || Ok((rest.next(), rest))).await?
            } else {
                (rest.next(), rest)
            };
            let Some(work) = next.transpose()? else { return Ok(()) };
            let ticket = job.cancel.run_until_cancelled(tickets.clone().acquire_owned()).await;
            board.enqueue(work, Some(ticket.and_then(Result::ok).ok_or(Error::Cancelled)?));
        }
    }
}

struct Starter<'a> {
    job: &'a Arc<JobContext>,
    slots: usize,
    threads: usize,
    /// With one worker nobody can take over.
    can_share: bool,
    /// The job's own limit, within the budget's.
    ceiling: Arc<Semaphore>,
    deliveries: Deliveries,
    running: TaskTracker,
}

impl Starter<'_> {
    async fn start_all(&self, mut queue: UnboundedReceiver<Queued>) -> Result<()> {
        while let Some(Queued { work, ticket, board }) = queue.recv().await {
            let acquire = async {
                let own = self.ceiling.clone().acquire_owned().await.map_err(|_| Error::Cancelled)?;
                Ok::<_, Error>((own, self.job.budget.acquire(self.slots).await?))
            };
            let (own, worker) =
                self.job.cancel.run_until_cancelled(acquire).await.ok_or(Error::Cancelled)??;
            board.note_start();
            let means = Means {
                threads: self.threads,
                worker: Some(worker.number),
                board: Some(board).filter(|_| self.can_share),
            };
            let (job, deliveries) = (self.job.clone(), self.deliveries.clone());
            self.running.spawn_blocking(move || {
                let outcome = run_task(&job, work, &means);

                let _ = deliveries.send(Delivery { outcome, ticket, worker: Some((worker, own)) });
            });
        }
        Ok(())
    }
}

/// A task takes several slots if one worker's share of memory or of open files is too little for it.
fn slots_per_task(job: &JobContext, phase: Phase) -> usize {
    let settings = &job.settings;
    let combines = phase == Phase::Map && settings.combine.is_some();
    let memory = if combines { 2 * job.budget.sort_buffer(true) } else { 0 };
    let links = settings.chain(phase).links.len() + 2 * usize::from(combines);
    let processes = if settings.job.keep.is_some() { 2 * links + 2 } else { links };
    job.budget.slots_for(memory, FILES_PER_TASK + FILES_PER_PROCESS * processes)
}
