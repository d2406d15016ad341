//! What a runner does for the coordinator: it runs tasks, and gives back their outcomes.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::UnboundedSender;

use super::context::JobContext;
use super::shuffle::{SharedRun, Worker};
use super::work::{TaskOutcome, Ticket, Work};
use crate::messages::error::{Error, Result};
use crate::messages::events::Phase;

/// The tasks of one phase, in order. They are made as they are needed.
pub struct Tasks {
    pub phase: Phase,
    /// How many splits, batches or partitions there are, unless they are yet to arrive.
    pub count: Option<usize>,
    /// Taking the next task may wait for a pipe, or read runs.
    pub may_block: bool,
    /// What a cluster's reduce tasks all read.
    pub shared_runs: Arc<[SharedRun]>,
    pub work: Box<dyn Iterator<Item = Result<Work>> + Send>,
}

/// How one task ended.
pub struct Delivery {
    pub outcome: Result<TaskOutcome>,
    pub ticket: Option<Ticket>,
    /// With its place under the job's own limit. Both are free once the coordinator has seen the outcome, so
    /// that no task starts after a failure.
    pub worker: Option<(Worker, OwnedSemaphorePermit)>,
}

pub type Deliveries = UnboundedSender<Delivery>;

pub trait Crew {
    /// How many tasks run at once.
    fn width(&self) -> usize;

    /// Whether tasks run in this process, where one can take over from another.
    fn is_local(&self) -> bool;

    /// Delivers each task once. If the job is cancelled, it stops. No task is still running when this returns.
    async fn run(&self, job: &Arc<JobContext>, tasks: Tasks, deliveries: Deliveries) -> Result<()>;
}

/// Runs work that blocks on a thread of its own, so that the supervising thread never waits for data.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Failed(error.to_string()))?
}
