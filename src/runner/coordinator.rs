//! A job from its plan to its commit. Only this code adds up counters and accepts output.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::engine::blocking;
use super::prepare::{Surroundings, context};
use super::slurm::Cluster;
use super::{Engine, Plan, Runner, Splits, advice, local};
use crate::engine::commit::{OrderedStdout, Staging};
use crate::engine::map;
use crate::engine::plan::{batches, pipe_splits};
use crate::engine::shuffle::{KeyInterval, Run, Sample};
use crate::engine::task::{JobContext, TaskOutcome, Work};
use crate::job::{Partitioner, Settings};
use crate::messages::counters::{Counters, FRAMEWORK};
use crate::messages::error::{Error, Result};
use crate::messages::events::{Emitter, Event, Phase};

/// Moves the files in a winning attempt's folder into the output.
pub type Accept = Arc<dyn Fn(&Path) -> Result<()> + Send + Sync>;

/// Takes the outcome of the task of this number.
pub type Add<'a> = &'a mut (dyn FnMut(usize, TaskOutcome) -> Result<()> + Send);

/// The tasks of one phase, in order. They are made as they are needed.
pub struct Tasks {
    pub phase: Phase,
    /// If it is not known, taking the next task may block.
    pub count: Option<usize>,
    pub work: Box<dyn Iterator<Item = Result<Work>> + Send>,
}

/// What the finished tasks of a job add up to.
#[derive(Default)]
struct Totals {
    counters: Counters,
    /// With the number of their task.
    runs: Vec<(usize, Run)>,
    sample: Option<Sample>,
    /// The earliest task's, while no task has had a value.
    bare_key: Option<(usize, Vec<u8>)>,
    saw_value: bool,
}

impl Totals {
    fn add(&mut self, task: usize, outcome: TaskOutcome) {
        self.counters.merge(&outcome.report.counters);
        self.saw_value |= !outcome.runs.is_empty() && outcome.bare_key.is_none();
        if let Some(key) = outcome.bare_key
            && self.bare_key.as_ref().is_none_or(|(earliest, _)| task < *earliest)
        {
            self.bare_key = Some((task, key));
        }
        self.runs.extend(outcome.runs.into_iter().map(|run| (task, run)));
        match (&mut self.sample, outcome.sample) {
            (Some(all), Some(sample)) => all.merge(sample),
            (None, sample) => self.sample = sample,
            (Some(_), None) => {}
        }
    }
}

struct Coordinator {
    job: Arc<JobContext>,
    /// None if tasks run here.
    cluster: Option<Arc<Cluster>>,
    staging: Arc<Staging>,
    totals: Totals,
}

pub async fn run(engine: &Engine, settings: Arc<Settings>, events: &Emitter) -> Result<Counters> {
    let (owned_engine, owned_events) = (engine.clone(), events.clone());
    let (mut coordinator, splits) =
        blocking(move || Coordinator::prepare(&owned_engine, settings, owned_events)).await?;
    let ran = coordinator.run_phases(splits).await;
    // Removing a remote store's files blocks too.
    blocking(move || ran.and_then(|()| coordinator.commit())).await
}

impl Coordinator {
    fn prepare(engine: &Engine, settings: Arc<Settings>, events: Emitter) -> Result<(Self, Splits)> {
        let Plan { splits, input_schema, stores, stdin, staging, .. } =
            Plan::new(engine, settings.clone(), true)?;
        let staging = staging.ok_or(Error::Cancelled)?;
        let maps = if let Splits::Known(splits) = &splits { Some(splits.len()) } else { None };
        let around =
            Surroundings { maps, input_schema, work_dir: staging.work_dir().into(), shared_runs: None };
        let stdout = settings
            .output
            .is_none()
            .then(|| OrderedStdout::new(engine.cancel.clone(), events.clone()))
            .transpose()?;
        let job = JobContext { stdin, stdout, ..context(engine, settings, stores, events, around)? };
        let cluster = match &engine.runner {
            Runner::Slurm(slurm) => Some(Cluster::new(slurm, engine, &job, maps)?.into()),
            _ => None,
        };
        job.events.emit(Event::JobStarted);
        for text in job.settings.warnings.iter().chain(&job.launcher.warning) {
            job.events.emit(Event::Warning(text.clone()));
        }
        Ok((Self { job: job.into(), cluster, staging: staging.into(), totals: Totals::default() }, splits))
    }

    async fn run_phases(&mut self, splits: Splits) -> Result<()> {
        let settings = self.job.settings.clone();
        let (maps, bytes) = self.map_tasks(splits);
        self.run_phase(maps, bytes).await?;
        map::check_some_input_is_left(&self.totals.counters)?;
        if settings.reducers == 0 {
            return Ok(());
        }
        if !self.totals.saw_value
            && let Some((_, key)) = &self.totals.bare_key
            && let Some(text) = advice::no_separator(&settings, key)
        {
            self.job.events.emit(Event::Warning(text));
        }
        let records = self.totals.runs.iter().map(|(_, run)| run.records).sum();
        let reduces = self.reduce_tasks();
        self.run_phase(reduces, Some(records)).await
    }

    fn workers(&self) -> usize {
        self.cluster.as_ref().map_or(self.job.budget.workers(), |cluster| cluster.width)
    }

    fn map_tasks(&self, splits: Splits) -> (Tasks, Option<u64>) {
        let (job, phase) = (&self.job, Phase::Map);
        match splits {
            Splits::Known(splits) => {
                let bytes = splits.iter().map(|split| split.length()).sum();
                let batches = batches(&job.settings, splits, self.workers());
                let count = Some(batches.len());
                let work = Box::new(batches.into_iter().map(|batch| Ok(Work::Map(batch))));
                (Tasks { phase, count, work }, Some(bytes))
            }
            Splits::Piped => {
                let size = job.settings.split_size;
                let splits = job.stdin.clone().into_iter().flat_map(move |stdin| pipe_splits(stdin, size));
                let work = Box::new(splits.map(|split| Ok(Work::Map(vec![split?]))));
                (Tasks { phase, count: None, work }, None)
            }
        }
    }

    fn reduce_tasks(&mut self) -> Tasks {
        let settings = &self.job.settings;
        let mut runs = std::mem::take(&mut self.totals.runs);
        runs.sort_by_key(|(task, _)| *task);

        let is_ranged = matches!(settings.partitioner, Partitioner::Range);
        let boundaries =
            self.totals.sample.take().map(|sample| sample.boundaries(settings.reducers)).unwrap_or_default();
        let work = (0..settings.reducers).map(move |partition| {
            let runs = runs.iter().map(|(_, run)| run);
            let mut keys = KeyInterval::default();
            let segments = if !is_ranged {
                runs.filter_map(|run| run.partition(partition as u32)).collect()
            } else if partition <= boundaries.len() {
                keys.from = boundaries[..partition].last().cloned().unwrap_or_default();
                keys.to = boundaries.get(partition).cloned();
                runs.filter_map(|run| run.around(&keys)).collect()
            } else {
                Vec::new()
            };
            Ok(Work::Reduce { partition, segments, keys })
        });
        Tasks { phase: Phase::Reduce, count: Some(settings.reducers), work: Box::new(work) }
    }

    async fn run_phase(&mut self, tasks: Tasks, work: Option<u64>) -> Result<()> {
        let (job, phase, began) = (&self.job, tasks.phase, Instant::now());
        job.events.emit(Event::PhaseStarted { phase, tasks: tasks.count, work });
        let staging = self.staging.clone();
        let accept = Arc::new(move |folder: &Path| staging.accept(folder));
        let mut finished = 0;
        let mut add = |task, outcome| {
            finished += 1;
            self.totals.add(task, outcome);
            map::check_skip_limit(&job.settings, &self.totals.counters)?;
            self.totals.counters.check_limit(job.settings.max_counters)
        };
        match &self.cluster {
            Some(cluster) => cluster.run_tasks(job, tasks, accept, &mut add).await?,
            None => local::run_tasks(job, tasks, accept, &mut add).await?,
        }
        // On a cluster, the time may have been spent in its queue.
        if self.cluster.is_none()
            && let Some(text) = advice::idle_workers(phase, finished, job.budget.workers(), began.elapsed())
        {
            job.events.emit(Event::Advice(text));
        }
        Ok(())
    }

    fn commit(self) -> Result<Counters> {
        if self.job.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        self.job.events.emit(Event::Committing);
        let staging = Arc::into_inner(self.staging).ok_or(Error::Cancelled)?;
        staging.commit(&self.job.settings)?;
        let mut counters = self.totals.counters;
        let of_shuffle = ["Map output bytes", "Combine input records", "Combine output records"];
        let always = ["Map input records", "Map output records", "Spilled Records"];
        for name in always.iter().chain(of_shuffle.iter().filter(|_| self.job.settings.reducers > 0)) {
            counters.add(FRAMEWORK, name, 0);
        }
        Ok(counters)
    }
}
