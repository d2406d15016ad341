//! A job from its plan to its commit. Only this code adds up outcomes, accepts their files and commits them.

use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::advice::{self, Usage};
use super::assembly::{Arrival, Assembly};
use super::context::{JobContext, Resources, Site};
use super::crew::{Crew, Delivery, Tasks, blocking};
use super::map;
use super::partitions::Partitions;
use super::phases::Sharing;
use super::plan::{Splits, StdinReleaser};
use super::start::Started;
use super::totals::Mapped;
use crate::job::Settings;
use crate::messages::counters::{Counters, FRAMEWORK};
use crate::messages::error::{Error, Result};
use crate::messages::events::{Event, Phase};

/// Dropping it removes all that the job wrote, which may block.
pub struct Coordinator {
    pub job: Arc<JobContext>,
    splits: Splits,
    assembly: Arc<Assembly>,
    counters: Counters,
    mapped: Mapped,
    stdin: StdinReleaser,
    /// Of the phase that runs.
    usage: Usage,
}

impl Coordinator {
    /// Checks and plans the job, and claims its output. This blocks.
    pub fn new(resources: Resources, settings: Arc<Settings>) -> Result<Self> {
        let Started { plan, staging } = Started::new(settings, &resources.cancel)?;
        let site = Site {
            maps: plan.maps(),
            input_schema: plan.input_schema,
            work_dir: staging.work_dir().into(),
            is_node: false,
        };
        let job = Arc::new(JobContext::new(resources, plan.reading, site)?);
        Ok(Self {
            assembly: Assembly::new(job.clone(), staging).into(),
            job,
            splits: plan.splits,
            counters: Counters::default(),
            mapped: Mapped::default(),
            stdin: StdinReleaser::default(),
            usage: Usage::default(),
        })
    }

    pub async fn run(mut self, crew: impl Crew + Send + 'static) -> Result<Counters> {
        let job = &self.job;
        job.events.emit(Event::JobStarted);
        for text in job.settings.warnings.iter().chain(&job.launcher.warning) {
            job.events.emit(Event::Warning(text.clone()));
        }

        let ran = self.run_phases(&crew).await;
        blocking(move || {
            // It goes last, since the commit may need files in its work folder.
            let _crew = crew;
            ran.and_then(|()| self.commit())
        })
        .await
    }

    async fn run_phases(&mut self, crew: &impl Crew) -> Result<()> {
        let (job, splits) = (self.job.clone(), std::mem::replace(&mut self.splits, Splits::Piped));
        let sharing = |phase| Sharing::new(&job, phase, crew.width(), crew.is_local());
        let (bytes, of_maps) = (splits.length(), sharing(Phase::Map));
        self.run_phase(crew, blocking(move || of_maps.map_tasks(splits)).await?, bytes).await?;
        map::check_some_input_is_left(&self.counters)?;
        let settings = &job.settings;
        if settings.reducers == 0 {
            return Ok(());
        }
        if let Some(text) = self.mapped.bare_key().and_then(|key| advice::no_separator(settings, key)) {
            job.events.emit(Event::Warning(text));
        }
        let (runs, sample) = (self.mapped.take_runs(), self.mapped.sample.take());
        let (records, of_reduces) = (runs.records(), sharing(Phase::Reduce));
        let tasks = blocking(move || of_reduces.reduce_tasks(Partitions::new(job, runs, sample)?)).await?;
        self.run_phase(crew, tasks, Some(records)).await
    }

    async fn run_phase(&mut self, crew: &impl Crew, tasks: Tasks, work: Option<u64>) -> Result<()> {
        let (job, phase, began) = (self.job.clone(), tasks.phase, Instant::now());
        job.events.emit(Event::PhaseStarted { phase, tasks: tasks.count, work });
        let (sender, deliveries) = unbounded_channel();
        let running = async { crew.run(&job, tasks, sender).await.inspect_err(|_| job.cancel.cancel()) };
        let (ran, collected) = tokio::join!(running, self.collect(deliveries));
        first_cause(collected, ran)?;
        let usage = std::mem::take(&mut self.usage);
        // On a cluster, the rest of the time was spent in its queue, and no flag would save it.
        let (workers, took) = if crew.is_local() {
            (crew.width(), began.elapsed())
        } else {
            (1, began.elapsed().min(usage.busy))
        };
        if let Some(text) = advice::on_workers(&job.settings, phase, &usage, workers, took) {
            job.events.emit(Event::Advice(text));
        }
        Ok(())
    }

    /// Takes outcomes until the crew is done. Their files are accepted on other threads, since that may mean
    /// an upload. The first failure cancels the job.
    async fn collect(&mut self, mut deliveries: UnboundedReceiver<Delivery>) -> Result<()> {
        let (assembly, threads) = (self.assembly.clone(), Semaphore::new(self.job.budget.workers() + 1));
        let accept = async |arrival: Arrival| {
            let (_thread, assembly) = (threads.acquire().await, assembly.clone());
            blocking(move || assembly.accept(arrival)).await
        };
        let mut accepting = FuturesUnordered::new();
        let mut ended = Ok(());
        loop {
            let step = tokio::select! {
                Some(delivery) = deliveries.recv() => self.add(delivery).map(|arrival| accepting.extend(arrival.map(&accept))),
                Some(accepted) = accepting.next() => accepted,
                else => return ended,
            };
            if step.is_err() {
                self.job.cancel.cancel();
            }
            ended = first_cause(ended, step);
        }
    }

    /// Adds up an outcome, and returns its files if it has any.
    fn add(&mut self, Delivery { outcome, ticket, worker: _worker }: Delivery) -> Result<Option<Arrival>> {
        let (outcome, job) = (outcome?, &self.job);
        self.counters.merge(&outcome.report.counters);
        self.usage.add(&outcome.report, outcome.took);
        job.events.emit(Event::TaskFinished { attempt: outcome.attempt, report: outcome.report });
        map::check_skip_limit(&job.settings, &self.counters)?;
        self.counters.check_limit(job.settings.max_counters)?;
        if let Some(stdin) = &job.reading.stdin {
            self.stdin.add(stdin, &outcome.used_stdin);
        }
        if let Some((ledger, seen)) = job.ledger().zip(outcome.seen) {
            ledger.add_seen(&seen);
        }
        self.mapped.add(outcome.rank.clone(), outcome.mapped);
        Ok(Arrival::of(outcome.rank, outcome.files, ticket))
    }

    fn commit(mut self) -> Result<Counters> {
        let assembly = Arc::into_inner(self.assembly).filter(|_| !self.job.cancel.is_cancelled());
        let staging = assembly.ok_or(Error::Cancelled)?.finish()?;
        if let Some(ledger) = self.job.ledger() {
            ledger.close();
        }
        self.job.events.emit(Event::Committing);
        staging.commit()?;
        let of_shuffle = ["Map output bytes", "Combine input records", "Combine output records"];
        let always = ["Map input records", "Map output records", "Spilled Records"];
        for name in always.iter().chain(of_shuffle.iter().filter(|_| self.job.settings.reducers > 0)) {
            self.counters.add(FRAMEWORK, name, 0);
        }
        Ok(self.counters)
    }
}

/// The earlier failure, unless that is only the cancellation which the later one has caused.
fn first_cause(earlier: Result<()>, later: Result<()>) -> Result<()> {
    match earlier {
        Ok(()) => later,
        Err(Error::Cancelled) => later.and(earlier),
        Err(_) => earlier,
    }
}
