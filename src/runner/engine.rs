//! The entry point of the library.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::local::Local;
use super::slurm::{Cluster, Slurm};
use super::yarn::Yarn;
use crate::engine::plan::{Plan, Streams};
use crate::engine::shuffle::Budget;
use crate::engine::{Coordinator, Resources, blocking, look};
use crate::job::{Job, Settings};
use crate::messages::counters::Counters;
use crate::messages::error::Result;
use crate::messages::events::{Emitter, Event, JobLabel, Observer};
use crate::resume::Reuse;
use crate::stage::{Bundled, Launcher};

/// Where a job's tasks run.
#[derive(Clone, Debug, Default)]
pub enum Runner {
    #[default]
    Local,
    Slurm(Slurm),
    Yarn(Yarn),
}

impl Runner {
    async fn run(&self, resources: Resources, settings: Arc<Settings>) -> Result<Counters> {
        match self.clone() {
            Self::Local => {
                let coordinator = blocking(move || Coordinator::new(resources, settings)).await?;
                let crew = Local { workers: coordinator.job.workers() };
                coordinator.run(crew).await
            }
            Self::Slurm(slurm) => {
                let prepare = move || {
                    let program = resources.bundled.command()?;
                    let coordinator = Coordinator::new(resources, settings)?;
                    Ok((Cluster::new(slurm, &coordinator.job, &program)?, coordinator))
                };
                let (cluster, coordinator) = blocking(prepare).await?;
                coordinator.run(Arc::new(cluster)).await
            }
            Self::Yarn(yarn) => yarn.run(resources, settings).await,
        }
    }

    /// How long a cancelled job may need to clean up.
    pub fn time_to_stop(&self) -> Duration {
        // Killing an application and removing its files each start a JVM.
        Duration::from_secs(if matches!(self, Self::Yarn(_)) { 120 } else { 8 })
    }
}

/// Runs jobs. Clones share one budget, so jobs that run at once share the machine.
#[derive(Clone)]
pub struct Engine {
    /// The workers, memory and open files that its jobs share.
    pub budget: Arc<Budget>,
    /// Hears of progress, warnings and the stages' stderr. The default drops them.
    pub observer: Arc<dyn Observer>,
    /// Cancelling it ends every job, and leaves nothing behind.
    pub cancel: CancellationToken,
    /// Where the `streamrun` command is, for `bundled:` programs and for clusters.
    pub bundled: Bundled,
    pub runner: Runner,
}

impl Default for Engine {
    fn default() -> Self {
        Self::new(Budget::new(None, None))
    }
}

impl Engine {
    /// An engine that runs tasks on this machine, and reports to nobody.
    pub fn new(budget: Arc<Budget>) -> Self {
        let observer = Arc::new(|_: &JobLabel, _: &Event| {});
        Self {
            budget,
            observer,
            cancel: CancellationToken::new(),
            bundled: Bundled::default(),
            runner: Runner::Local,
        }
    }

    /// Runs a job to its end, and returns its counters.
    pub async fn run(&self, job: &Job) -> Result<Counters> {
        self.run_resolved(Settings::of(job)?.into()).await
    }

    pub(crate) async fn run_resolved(&self, settings: Arc<Settings>) -> Result<Counters> {
        self.run_reusing(settings, None).await
    }

    pub(crate) async fn run_reusing(
        &self,
        settings: Arc<Settings>,
        reuse: Option<Arc<Reuse>>,
    ) -> Result<Counters> {
        let events = Emitter::new(new_label(&settings), self.observer.clone());
        // A task that fails cancels its job, and no other.
        let cancel = self.cancel.child_token();
        let _cancel_if_dropped = cancel.clone().drop_guard();
        let resources = Resources {
            budget: self.budget.clone(),
            cancel,
            events: events.clone(),
            bundled: self.bundled.clone(),
            reuse,
        };
        let ended = self.runner.run(resources, settings).await;
        events.emit(Event::JobEnded(ended.clone()));
        ended
    }

    /// Checks a job and its programs, and lists its splits. Nothing is started, and no output is written.
    /// Named pipes are read and kept only if it `reads_pipes`, and stdin never.
    pub(crate) async fn plan(&self, settings: Arc<Settings>, reads_pipes: bool) -> Result<Plan> {
        let (bundled, cancel) = (self.bundled.clone(), self.cancel.clone());
        blocking(move || {
            let streams = if reads_pipes && !settings.job.input.is_empty() {
                Streams::Read(&cancel)
            } else {
                Streams::Spare
            };
            let plan = look(settings.clone(), streams)?;
            Launcher::new(settings.clone(), &settings.properties, &plan.reading.stores, &bundled)?;
            Ok(plan)
        })
        .await
    }

    /// What the YARN runner would run, for a shell. `plan` is None if the job's input is yet to be made.
    pub(crate) fn hadoop_command(&self, settings: &Settings, plan: Option<&Plan>) -> Result<Option<String>> {
        let Runner::Yarn(yarn) = &self.runner else { return Ok(None) };
        yarn.command(settings, plan).map(Some)
    }
}

fn new_label(settings: &Settings) -> JobLabel {
    static STARTED: AtomicU32 = AtomicU32::new(0);
    let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    let id = format!("job_{micros}_{:04}", STARTED.fetch_add(1, Ordering::Relaxed) % 9999 + 1);
    JobLabel { id, name: settings.properties.text("mapreduce.job.name").unwrap_or_default() }
}
