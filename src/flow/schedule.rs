//! Running each job of a flow as soon as those that it needs have finished.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};

use super::bound::Flow;
use super::graph::Graph;
use crate::messages::counters::Counters;
use crate::messages::error::{Error, Result};
use crate::messages::events::Phase;
use crate::runner::Engine;

/// The figures of a run whose output is still good.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlierRun {
    pub counters: Counters,
    /// How many tasks that run a program each phase had.
    pub tasks: BTreeMap<Phase, usize>,
}

/// What became of one job.
#[derive(Clone, Debug)]
pub enum JobOutcome {
    Done(Counters),
    /// An earlier run's output is still good.
    Kept(EarlierRun),

    Failed(Error),
    /// It never started, because a job that it needs did not finish or the flow was interrupted.
    Blocked,
}

impl JobOutcome {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Kept(_))
    }
}

impl From<Result<Counters>> for JobOutcome {
    fn from(ran: Result<Counters>) -> Self {
        ran.map_or_else(Self::Failed, Self::Done)
    }
}

/// Enough to keep the workers busy. More would only hold files open while they wait for the budget.
pub fn jobs_at_once(engine: &Engine) -> usize {
    engine.budget.workers() + 2
}

impl Flow {
    /// Runs every job, and keeps no record for resuming. There is an outcome for each of [`Self::jobs`].
    pub async fn run(&self, engine: &Engine) -> Vec<JobOutcome> {
        self.schedule(engine, async |index| {
            self.jobs[index].run(engine, &self.jobs[index].settings).await.into()
        })
        .await
    }

    pub(super) async fn schedule(
        &self,
        engine: &Engine,
        run: impl AsyncFn(usize) -> JobOutcome,
    ) -> Vec<JobOutcome> {
        let (graph, run) = (Graph::new(&self.jobs), &run);
        let mut frontier = graph.frontier();
        let mut outcomes = vec![JobOutcome::Blocked; self.jobs.len()];
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < jobs_at_once(engine)
                && !engine.cancel.is_cancelled()
                && let Some(job) = frontier.take()
            {
                running.push(async move { (job, run(job).await) });
            }
            let Some((job, outcome)) = running.next().await else { return outcomes };
            if outcome.is_success() {
                frontier.finish(job);
            }
            outcomes[job] = outcome;
        }
    }
}
