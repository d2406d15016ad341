//! Running a flow so that a later run can go on from where it stopped.

mod fingerprint;
mod progress;
mod store;

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use fingerprint::{Circumstances, Fingerprint, HashKey};
pub(super) use store::scratch_path;
use store::{
    OutputListing, OutputRecord, RecordFolder, is_usual, list_output, lock_scratch, warn_if_unrecorded,
};

use super::bound::{Flow, FlowJob};
use super::graph::Graph;
use super::outputs::OutputIndex;
use super::overwrite::Replaced;
use super::rounds::{Loop, RoundsDone, discard};
use super::schedule::JobOutcome;
use crate::engine::commit::Staging;
use crate::job::{Inputs, Settings};
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Event, JobLabel, Observer};
use crate::runner::{Engine, blocking};
use crate::storage::Location;

/// A flow, with what is to be done about each of its jobs.
pub struct Resumable<'a> {
    flow: &'a Flow,
    resume: bool,
    records: RecordFolder,
    key: HashKey,
    outputs: Arc<OutputIndex>,
    states: Vec<JobState>,
    _lock: fs::File,
}

#[derive(Default)]
struct JobState {
    is_kept: bool,
    /// The flow made the output that is there, and so may replace it.
    is_own: bool,
    /// The job has finished before, and its output is no longer there.
    is_gone: bool,
    /// What an earlier run wrote to the output.
    files: OutputListing,
    /// The job's last run that finished.
    run: Cell<u64>,
}

impl<'a> Resumable<'a> {
    /// Decides which jobs run (all, unless `resume`), and refuses any output that is in their way.
    pub fn prepare(flow: &'a Flow, engine: &Engine, resume: bool) -> Result<Self> {
        let mut outputs = OutputIndex::default();
        flow.jobs.iter().enumerate().for_each(|(index, job)| outputs.insert(job.output.canonical(), index));
        for rounds in flow.jobs.iter().filter_map(|job| job.rounds.as_deref()) {
            // Only whether a path lies in one is ever asked.
            outputs.insert(Location::local(&rounds.folder).canonical(), 0);
        }
        let (_lock, records) = (lock_scratch(&flow.scratch)?, RecordFolder::of(flow));
        let key = records.key().unwrap_or_default();
        let mut this =
            Self { flow, resume, records, key, outputs: outputs.into(), states: Vec::new(), _lock };
        for job in &flow.jobs {
            let state = this.state_of(job, engine)?;
            this.states.push(state);
        }
        this.spread_reruns();
        this.check_outputs()?;
        Ok(this)
    }

    /// Whether an earlier run's output will do for the job.
    pub fn keeps(&self, job: usize) -> bool {
        self.states[job].is_kept
    }

    /// The job as it will run.
    pub fn job(&self, index: usize) -> Result<Arc<Settings>> {
        let entry = &self.flow.jobs[index];
        let may_replace = self.states[index].is_own || !entry.is_declared;
        entry.settings.ready()?.varied(|resolved| resolved.job.overwrite |= may_replace).map(Arc::new)
    }

    /// What the record says of `job`. The jobs that it needs have their states by now.
    fn state_of(&self, job: &FlowJob, engine: &Engine) -> Result<JobState> {
        let record = self.records.read(&job.output);
        if !self.resume {
            // Without a record, a side file passes for the user's, which is the safe side.
            return Ok(JobState {
                files: record.ok().flatten().unwrap_or_default().files,
                ..JobState::default()
            });
        }
        let Some(record) = record? else { return Ok(JobState::default()) };
        let found = list_output(&job.output, &job.settings.stores())
            .context(|| format!("cannot list {}", job.output))?;
        let is_intact = found.as_ref().map_or(!job.is_declared, |files| *files == record.files);
        let is_kept = is_intact && self.is_unchanged(job, &record, engine);
        let (is_gone, own_files) =
            (found.is_none(), found.filter(|files| record.accounts_for(files, &job.settings.part_names)));
        Ok(JobState {
            is_kept,
            is_own: own_files.is_some(),
            is_gone,
            files: own_files.unwrap_or(record.files),
            run: record.run.into(),
        })
    }

    fn is_unchanged(&self, job: &FlowJob, record: &OutputRecord, engine: &Engine) -> bool {
        let (Ok(ready), circumstances) = (job.settings.ready(), self.circumstances(job, engine)) else {
            return false;
        };
        let (Some(then), Ok(now)) = (&record.fingerprint, Fingerprint::of(&ready, &circumstances)) else {
            return false;
        };
        let has_its_rounds = |rounds: &Loop| {
            let has_ended = rounds.until.is_some() || record.rounds.count == rounds.repeat;
            has_ended && progress::still_stands(&record.rounds, rounds, &ready, &now, &circumstances)
        };
        then.still_holds(&now) && job.rounds.as_deref().is_none_or(has_its_rounds)
    }

    /// A job that runs takes its dependents with it, and those of its needs whose scratch output is gone.
    fn spread_reruns(&mut self) {
        let graph = Graph::new(&self.flow.jobs);
        let mut pending: Vec<_> = (0..self.states.len()).filter(|job| !self.keeps(*job)).collect();
        while let Some(job) = pending.pop() {
            let mut affected = graph.dependents[job].clone();
            affected.extend(graph.needs[job].iter().filter(|need| self.states[**need].is_gone));
            for other in affected {
                if self.keeps(other) {
                    self.states[other].is_kept = false;
                    pending.push(other);
                }
            }
        }
    }

    fn check_outputs(&self) -> Result<()> {
        let mut replaced = Vec::new();
        for (index, (job, state)) in self.flow.jobs.iter().zip(&self.states).enumerate() {
            if job.is_declared
                && !state.is_kept
                && self.check_output(job, state).map_err(|error| error.in_job(&job.name))?
            {
                replaced.push(index);
            }
        }
        let made = |job: usize, name: &Path| {
            is_usual(name, &self.flow.jobs[job].settings.part_names)
                || self.states[job].files.contains_key(&*name.to_string_lossy())
        };
        Replaced::new(self.flow, replaced).refuse_losses(made)
    }

    /// Returns whether there is an output that the job will replace.
    fn check_output(&self, job: &FlowJob, state: &JobState) -> Result<bool> {
        let settings = job.settings.varied(|resolved| resolved.job.overwrite |= state.is_own)?;
        let stores = settings.stores();
        let exists = stores
            .stat(&job.output)
            .context(|| format!("cannot look at the output {}", job.output))?
            .is_some();
        if settings.job.overwrite || !exists {
            return Staging::check(&settings, &Inputs::default(), &stores).map(|()| exists);
        }
        let advice = match self.resume {
            true => ", and is not as this flow left it; remove it, or give the job overwrite = true",
            false => {
                "; remove it, give the job overwrite = true, or add -resume to go on from an earlier run"
            }
        };
        Err(Error::refused(format!("the output {} already exists{advice}", job.output)))
    }

    fn circumstances(&self, job: &FlowJob, engine: &Engine) -> Circumstances {
        let mut needed_runs: Vec<_> = job.needs.iter().map(|need| self.states[*need].run.get()).collect();
        needed_runs.sort_unstable();
        let rounds = job.rounds.as_deref();
        let looping =
            rounds.map(|rounds| (rounds.start.clone(), rounds.until.as_ref().map(ToString::to_string)));
        Circumstances {
            key: self.key,
            needed_runs,
            outputs: self.outputs.clone(),
            bundled: engine.bundled.clone(),
            looping,
        }
    }

    /// There is an outcome for each job. The scratch folder is left only if it holds something to resume with.
    pub async fn run(mut self, engine: &Engine) -> Result<Vec<JobOutcome>> {
        self.key = self.records.make_key()?;
        for (index, job) in self.flow.jobs.iter().enumerate().filter(|(index, _)| !self.keeps(*index)) {
            self.record_as_unfinished(index)?;
            if !job.is_declared {
                discard(job.output.path())?;
            }
            if let Some(rounds) = job.rounds.as_deref().filter(|_| !self.resume) {
                discard(&rounds.folder)?;
            }
        }
        let run = async |job| {
            if self.keeps(job) { JobOutcome::Kept } else { self.run_job(job, engine).await.into() }
        };
        let outcomes = self.flow.schedule(engine, run).await;
        if outcomes.iter().all(JobOutcome::is_success) {
            discard(&self.flow.scratch)?;
        }
        Ok(outcomes)
    }

    /// Keeps only the knowledge of which files are the flow's own.
    fn record_as_unfinished(&self, index: usize) -> Result<()> {
        let files = self.states[index].files.clone();
        let record = (!files.is_empty()).then(|| OutputRecord { files, ..OutputRecord::default() });
        self.records.write(&self.flow.jobs[index].output, record.as_ref())
    }

    async fn run_job(&self, index: usize, engine: &Engine) -> Result<Counters> {
        let (entry, job) = (&self.flow.jobs[index], self.job(index)?);
        // Taken first, so that a change made while the job runs counts as one.
        let (owned, circumstances) = (job.clone(), self.circumstances(entry, engine));
        let fingerprint = blocking(move || Fingerprint::of(&owned, &circumstances)).await.ok();
        let watcher = CommitWatcher {
            observer: engine.observer.clone(),
            records: self.records.clone(),
            output: entry.output.clone(),
        };
        let mut done = RoundsDone::default();
        let ran = match entry.rounds.as_deref() {
            Some(rounds) => {
                done = progress::run_rounds(
                    rounds,
                    &job,
                    fingerprint.as_ref(),
                    &self.circumstances(entry, engine),
                    engine,
                )
                .await?;
                watcher.record_commit();
                rounds.publish(job.clone(), done.clone()).await
            }
            None => Engine { observer: Arc::new(watcher), ..engine.clone() }.run_resolved(job.clone()).await,
        };
        let counters = ran.inspect_err(|_| warn_if_unrecorded(self.record_as_unfinished(index)))?;

        let (run, key, records, output) =
            (fastrand::u64(..), self.key, self.records.clone(), entry.output.clone());
        self.states[index].run.set(run);
        let record = move || {
            let fingerprint = fingerprint.map(|fingerprint| fingerprint.without_written_files(&key));
            let files = list_output(&output, &job.stores())?.unwrap_or_default();
            records.write(
                &output,
                Some(&OutputRecord { run, fingerprint, files, was_committing: false, rounds: done }),
            )
        };
        warn_if_unrecorded(blocking(record).await);
        Ok(counters)
    }
}

impl Drop for Resumable<'_> {
    fn drop(&mut self) {
        // This fails, as it should, if the folder holds anything.
        let _ = fs::remove_dir(&self.flow.scratch);
    }
}

/// Records that a job is about to commit, in case the process is killed before it can record the result.
struct CommitWatcher {
    observer: Arc<dyn Observer>,
    records: RecordFolder,
    output: Location,
}

impl CommitWatcher {
    fn record_commit(&self) {
        warn_if_unrecorded(
            self.records
                .write(&self.output, Some(&OutputRecord { was_committing: true, ..OutputRecord::default() })),
        );
    }
}

impl Observer for CommitWatcher {
    fn event(&self, job: &JobLabel, event: &Event) {
        if matches!(event, Event::Committing) {
            self.record_commit();
        }
        self.observer.event(job, event);
    }
}
