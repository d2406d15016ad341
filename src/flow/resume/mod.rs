//! Running a flow so that a later run can go on from where it stopped.

mod fingerprint;
mod store;

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fingerprint::Fingerprint;
pub(super) use store::scratch_path;
use store::{OutputRecord, RecordFolder, list_output, lock_scratch};

use super::bound::{Flow, FlowJob};
use super::graph::Graph;
use super::outputs::OutputIndex;
use super::schedule::JobOutcome;
use crate::engine::commit::Staging;
use crate::job::Inputs;
use crate::job::Settings;
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Event, JobLabel, Observer};
use crate::runner::{Engine, blocking};
use crate::storage::{Location, remove_all};

/// A flow, with what is to be done about each of its jobs.
pub struct Resumable<'a> {
    flow: &'a Flow,
    records: RecordFolder,
    outputs: Arc<OutputIndex>,
    steps: Vec<JobState>,
    _lock: fs::File,
}

#[derive(Default)]
struct JobState {
    is_kept: bool,
    /// The flow made the output that is there, and so may replace it.
    is_own: bool,
    record: Option<OutputRecord>,
    /// The job's last run that finished.
    run: AtomicU64,
}

impl<'a> Resumable<'a> {
    /// Decides which jobs run (all, unless `resume`), and refuses any output that is in their way.
    pub fn prepare(flow: &'a Flow, engine: &Engine, resume: bool) -> Result<Self> {
        let mut outputs = OutputIndex::default();
        flow.jobs.iter().enumerate().for_each(|(index, job)| outputs.insert(job.output.canonical(), index));
        let mut this = Self {
            flow,
            records: RecordFolder::of(flow),
            outputs: outputs.into(),
            steps: flow.jobs.iter().map(|_| JobState::default()).collect(),
            _lock: lock_scratch(&flow.scratch)?,
        };
        if resume {
            this.keep_what_is_current(engine)?;
        }
        for (job, step) in
            flow.jobs.iter().zip(&this.steps).filter(|(job, step)| job.is_declared && !step.is_kept)
        {
            check_output(job, step, resume).map_err(|error| error.in_job(&job.name))?;
        }
        Ok(this)
    }

    /// Whether an earlier run's output will do for the job.
    pub fn keeps(&self, job: usize) -> bool {
        self.steps[job].is_kept
    }

    /// The job as it will run.
    pub fn job(&self, index: usize) -> Result<Arc<Settings>> {
        let entry = &self.flow.jobs[index];
        let may_replace = self.steps[index].is_own || !entry.is_declared;
        entry.settings.ready()?.varied(|resolved| resolved.job.overwrite |= may_replace).map(Arc::new)
    }

    fn keep_what_is_current(&mut self, engine: &Engine) -> Result<()> {
        let jobs = &self.flow.jobs;
        let mut is_gone = vec![false; jobs.len()];
        for (index, job) in jobs.iter().enumerate() {
            let Some(record) = self.records.read(&job.output)? else { continue };
            let found = list_output(&job.output, &job.settings.stores())
                .context(|| format!("cannot list {}", job.output))?;
            is_gone[index] = found.is_none();
            let is_intact = found.as_ref().map_or(!job.is_declared, |files| *files == record.files);
            let own_files = found.filter(|files| record.accounts_for(files));
            let is_kept = is_intact
                && record.fingerprint.as_ref().is_some_and(|then| {
                    let now = job.settings.ready().and_then(|settings| {
                        Fingerprint::of(&settings, &self.needed_runs(job), &self.outputs, &engine.bundled)
                    });
                    now.is_ok_and(|now| then.still_holds(&now))
                });
            let (is_own, run) = (own_files.is_some(), record.run.into());
            let record =
                OutputRecord { files: own_files.unwrap_or_default(), was_committing: false, ..record };
            self.steps[index] = JobState { is_kept, is_own, run, record: Some(record) };
        }
        // A job that runs takes its dependents with it, and those of its needs whose scratch output is gone.
        let graph = Graph::new(jobs);
        let mut pending: Vec<_> = (0..jobs.len()).filter(|job| !self.keeps(*job)).collect();
        while let Some(job) = pending.pop() {
            let needs = jobs[job].needs.iter().filter(|need| is_gone[**need]);
            let affected = graph.dependents[job].iter().chain(needs);
            pending.extend(affected.filter(|other| std::mem::take(&mut self.steps[**other].is_kept)));
        }
        Ok(())
    }

    fn needed_runs(&self, job: &FlowJob) -> Vec<u64> {
        let mut runs: Vec<_> =
            job.needs.iter().map(|need| self.steps[*need].run.load(Ordering::Relaxed)).collect();
        runs.sort_unstable();
        runs
    }

    /// There is an outcome for each job. The scratch folder is left only if it holds something to resume with.
    pub async fn run(mut self, engine: &Engine) -> Result<Vec<JobOutcome>> {
        for (job, step) in self.flow.jobs.iter().zip(&mut self.steps).filter(|(_, step)| !step.is_kept) {
            step.record = step.record.take().map(|record| OutputRecord { fingerprint: None, ..record });
            self.records.write(&job.output, step.record.as_ref())?;
            if !job.is_declared && job.output.path().exists() {
                remove_all(job.output.path()).context(|| format!("cannot remove {}", job.output))?;
            }
        }
        let run = async |job| {
            if self.keeps(job) { JobOutcome::Kept } else { self.run_job(job, engine).await.into() }
        };
        let outcomes = self.flow.schedule(engine, run).await;
        if outcomes.iter().all(JobOutcome::is_success) {
            remove_all(&self.flow.scratch)
                .context(|| format!("cannot remove {}", self.flow.scratch.display()))?;
        }
        Ok(outcomes)
    }

    async fn run_job(&self, index: usize, engine: &Engine) -> Result<Counters> {
        let (entry, step, job) = (&self.flow.jobs[index], &self.steps[index], self.job(index)?);
        let (runs, outputs, bundled) =
            (self.needed_runs(entry), self.outputs.clone(), engine.bundled.clone());
        // Taken first, so that a change made while the job runs counts as one.
        let owned = job.clone();
        let fingerprint = blocking(move || Fingerprint::of(&owned, &runs, &outputs, &bundled)).await;
        let watcher = CommitWatcher {
            observer: engine.observer.clone(),
            records: self.records.clone(),
            output: entry.output.clone(),
        };
        let ran = Engine { observer: Arc::new(watcher), ..engine.clone() }.run_resolved(job.clone()).await;
        let counters = ran.inspect_err(|_| warn(self.records.write(&entry.output, step.record.as_ref())))?;

        let (run, records, output) = (fastrand::u64(..), self.records.clone(), entry.output.clone());
        step.run.store(run, Ordering::Relaxed);
        let record = move || {
            let mut fingerprint = fingerprint.ok();
            fingerprint.iter_mut().for_each(Fingerprint::forget_written_files);
            let files = list_output(&output, &job.stores())?.unwrap_or_default();
            records.write(&output, Some(&OutputRecord { run, fingerprint, files, was_committing: false }))
        };
        warn(blocking(record).await);
        Ok(counters)
    }
}

impl Drop for Resumable<'_> {
    fn drop(&mut self) {
        // This fails, as it should, if the folder holds anything.
        let _ = fs::remove_dir(&self.flow.scratch);
    }
}

fn check_output(job: &FlowJob, step: &JobState, resume: bool) -> Result<()> {
    let settings = job.settings.varied(|resolved| resolved.job.overwrite |= step.is_own)?;
    let stores = settings.stores();
    if settings.job.overwrite || !stores.stat(&job.output).is_ok_and(|found| found.is_some()) {
        return Staging::check(&settings, &Inputs::default(), &stores);
    }
    let advice = match resume {
        true => ", and is not as this flow left it; remove it, or give the job overwrite = true",
        false => "; remove it, give the job overwrite = true, or add -resume to go on from an earlier run",
    };
    Err(Error::refused(format!("the output {} already exists{advice}", job.output)))
}

/// A job's result stands even if it cannot be recorded.
fn warn(recorded: Result<()>) {
    if let Err(error) = recorded {
        tracing::warn!("-resume will not know of this run: {error}");
    }
}

/// Records that a job is about to commit, in case the process is killed before it can record the result.
struct CommitWatcher {
    observer: Arc<dyn Observer>,

    records: RecordFolder,
    output: Location,
}

impl Observer for CommitWatcher {
    fn event(&self, job: &JobLabel, event: &Event) {
        if matches!(event, Event::Committing) {
            warn(self.records.write(
                &self.output,
                Some(&OutputRecord { was_committing: true, ..OutputRecord::default() }),
            ));
        }
        self.observer.event(job, event);
    }
}
