//! Running a flow so that a later run can go on from where it stopped.
//!
//! Whole jobs are judged here, by their records. A job that has to run under `-resume` then reuses what it can,
//! task by task. A single job with `-resume` is a flow of one.

mod fingerprint;
mod progress;
mod records;
mod run;

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fingerprint::{Circumstances, Outlook};
use records::{
    OutputListing, OutputRecord, RecordFolder, is_usual, list_output, state_folder, warn_if_unrecorded,
};
use run::{CommitRecorder, RecordedRun, content, say};

use super::bound::{Flow, FlowJob};
use super::graph::Graph;
use super::outputs::OutputIndex;
use super::overwrite::Replaced;
use super::rounds::{Loop, RoundsDone, discard};
use super::schedule::JobOutcome;
use super::scratch::{KEPT_AFTER_FAILURE, abandoned_scratch, lock_scratch};
use crate::engine::commit::Staging;
use crate::job::{Inputs, Settings};
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result, did_you_mean};
use crate::resume::{HashKey, Place, ResumeOptions, Reuse, Workshop, unpack};
use crate::runner::{Engine, Runner, blocking};
use crate::storage::Location;
use crate::sys;

/// What the user has asked of one run.
#[derive(Default)]
pub struct Resumption {
    /// None without `-resume`.
    pub options: Option<ResumeOptions>,
    /// The names of jobs that run all their tasks, or `all`.
    pub forced: Vec<String>,
    pub reports: Vec<PathBuf>,
}

impl Resumption {
    /// `scratch` is that of a flow.
    pub fn workshop(&self, jobs: Vec<Arc<Settings>>, flow: Option<&Flow>, engine: &Engine) -> Arc<Workshop> {
        let own = state_folder().into_iter().chain(flow.map(|flow| flow.scratch.clone())).collect();
        let flow_file = flow.and_then(Flow::file).map(Into::into);
        let place = Place { jobs, flow_file, own, reports: self.reports.clone() };
        let mut workshop = Workshop::open(self.options.as_ref(), place);
        workshop.observes &= !matches!(engine.runner, Runner::Yarn(_));
        if let Runner::Slurm(slurm) = &engine.runner {
            workshop.project.runner_options = slurm.options_for_stages();
        }
        workshop.into()
    }

    /// Which jobs are forced: those that are named, and all that depend on them.
    pub fn forced_among(&self, jobs: &[FlowJob]) -> Result<Vec<bool>> {
        let names =
            || jobs.iter().map(|job| job.name.as_str()).filter(|name| !name.is_empty()).chain(["all"]);
        if let Some(unknown) = self.forced.iter().find(|forced| !names().any(|name| name == *forced)) {
            return Err(Error::refused(format!(
                "-force: there is no job {unknown}{}",
                did_you_mean(unknown, names())
            )));
        }
        let mut forced = Vec::new();
        for job in jobs {
            let is_named = self.forced.iter().any(|name| *name == job.name || name == "all");
            forced.push(is_named || job.needs.iter().any(|need| forced[*need]));
        }
        Ok(forced)
    }
}

/// A flow, with what is to be done about each of its jobs.
pub struct Resumable<'a> {
    flow: &'a Flow,
    resume: bool,
    workshop: Arc<Workshop>,
    records: RecordFolder,
    key: HashKey,
    states: Vec<JobState>,
    _lock: fs::File,
}

#[derive(Default)]
struct JobState {
    /// It is up to date, whatever the other jobs do.
    is_kept: bool,
    is_forced: bool,
    /// Its last run, if the output is as that left it.
    finished: Option<OutputRecord>,
    /// Why that is out of date.
    change: Option<String>,
    /// The job made the output that is there, and so may replace it.
    is_own: bool,
    /// A file of the output that the job did not put there.
    stranger: Option<String>,
    /// The job has finished before, and its output is no longer there.
    is_gone: bool,
    /// What an earlier run wrote to the output.
    files: OutputListing,
    /// Stands for its latest output.
    result: Cell<u64>,
}

impl<'a> Resumable<'a> {
    /// Decides which jobs may have to run, and refuses any output that is in their way.
    pub fn prepare(flow: &'a Flow, engine: &Engine, asked: &Resumption) -> Result<Self> {
        let forced = asked.forced_among(&flow.jobs)?;
        let (_lock, records) = (lock_scratch(&flow.scratch)?, RecordFolder::of(flow));
        let workshop =
            asked.workshop(flow.jobs.iter().map(|job| job.settings.clone()).collect(), Some(flow), engine);
        let (resume, key) = (asked.options.is_some(), records.key().unwrap_or_default());
        let mut this = Self { flow, resume, workshop, records, key, states: Vec::new(), _lock };
        for (job, is_forced) in flow.jobs.iter().zip(forced) {
            let mut state = this.state_of(job)?;
            state.is_forced = is_forced || job.settings.job.keep.is_some() && flow.file().is_none();
            if let Some(record) = state.finished.as_ref().filter(|_| !state.is_forced) {
                state.change = this.change(job, record, engine);
                state.is_kept = state.change.is_none();
            }
            this.states.push(state);
        }
        this.spread_reruns();
        this.check_outputs()?;
        Ok(this)
    }

    /// Whether an earlier run's output will surely do for the job.
    pub fn keeps(&self, job: usize) -> bool {
        self.states[job].is_kept
    }

    /// The job as it will run.
    pub fn job(&self, index: usize) -> Result<Arc<Settings>> {
        let entry = &self.flow.jobs[index];
        let may_replace = self.states[index].is_own || !entry.is_declared;
        entry.settings.ready()?.varied(|resolved| resolved.job.overwrite |= may_replace).map(Arc::new)
    }

    /// What the record says of the output of `job`.
    fn state_of(&self, job: &FlowJob) -> Result<JobState> {
        let record = self.records.read(&job.output);
        if !self.resume {
            // Without a record, a side file passes for the user's, which is the safe side.
            return Ok(JobState {
                files: record.ok().flatten().unwrap_or_default().files,
                ..JobState::default()
            });
        }
        let Some(mut record) = record? else { return Ok(JobState::default()) };
        let found = list_output(&job.output, &job.settings.stores())
            .context(|| format!("cannot list {}", job.output))?;
        let is_only_touched = |files: &&OutputListing| {
            **files != record.files
                && files.keys().eq(record.files.keys())
                && record
                    .content
                    .is_some_and(|then| content(&job.output, files, &self.workshop) == Some(then))
        };
        if let Some(files) = found.as_ref().filter(is_only_touched) {
            record.files = files.clone();
        }
        let is_intact = found.as_ref().map_or(!job.is_declared, |files| *files == record.files);
        let stranger = found
            .as_ref()
            .and_then(|files| record.stranger(files, &job.settings.part_names))
            .map(String::from);
        let (is_gone, own_files) = (found.is_none(), found.filter(|_| stranger.is_none()));
        Ok(JobState {
            is_own: own_files.is_some(),
            stranger,
            is_gone,
            files: own_files.unwrap_or_else(|| record.files.clone()),
            result: record.result.into(),
            finished: (is_intact && record.fingerprint.is_some()).then_some(record),
            ..JobState::default()
        })
    }

    /// None if `job` would give what `record` is of, with the results that the jobs before it have by now.
    fn change(&self, job: &FlowJob, record: &OutputRecord, engine: &Engine) -> Option<String> {
        let (ready, circumstances) = (job.settings.ready(), self.circumstances(job, engine));
        let (Ok(ready), Some(then)) = (ready, &record.fingerprint) else {
            return Some("the job changed".into());
        };
        if !then.is_observed() {
            self.tell_of_folder_rule(engine, &ready);
        }
        let lacks_rounds = |rounds: &&Loop| {
            let has_ended = rounds.until.is_some() || record.rounds.count == rounds.repeat;
            !(has_ended && progress::still_stands(&record.rounds, rounds, &ready, &circumstances))
        };
        let of_rounds = || job.rounds.as_deref().filter(lacks_rounds).map(|_| "its rounds changed".into());
        then.change(&ready, &circumstances).or_else(of_rounds)
    }

    fn tell_of_folder_rule(&self, engine: &Engine, job: &Settings) {
        self.workshop.project.note_on_folder_rule().into_iter().for_each(|note| say(engine, job, note));
    }

    /// If a job may run, so may its dependents, and those of its needs whose scratch output is lost.
    fn spread_reruns(&mut self) {
        let graph = Graph::new(&self.flow.jobs);
        let mut pending: Vec<_> = (0..self.states.len()).filter(|job| !self.keeps(*job)).collect();
        while let Some(job) = pending.pop() {
            let mut affected = graph.dependents[job].clone();
            for need in &graph.needs[job] {
                if self.states[*need].is_gone && self.restore(*need).is_none() {
                    affected.push(*need);
                }
            }
            for other in affected {
                if self.keeps(other) {
                    self.states[other].is_kept = false;
                    pending.push(other);
                }
            }
        }
    }

    /// Takes a scratch output back out of the store.
    fn restore(&mut self, index: usize) -> Option<()> {
        let (state, folder) = (&mut self.states[index], self.flow.jobs[index].output.path());
        let (copy, store) = (state.finished.as_ref()?.copy.as_ref()?, self.workshop.store.as_ref().ok()?);
        unpack(store.open_blob(copy)?, folder).inspect_err(|_| drop(discard(folder))).ok()?;
        state.is_gone = false;
        Some(())
    }

    fn check_outputs(&self) -> Result<()> {
        let mut replaced = Vec::new();
        for (index, (job, state)) in self.flow.jobs.iter().zip(&self.states).enumerate() {
            if job.is_declared
                && !state.is_kept
                && self.check_output(job, state).map_err(|error| job.blame(error))?
            {
                replaced.push(index);
            }
        }
        let made = |job: usize, name: &Path| {
            is_usual(name, &self.flow.jobs[job].settings.part_names)
                || self.states[job].files.contains_key(&*name.to_string_lossy())
        };
        // A single job checks what it uses by itself.
        self.flow.file().map_or(Ok(()), |_| Replaced::new(self.flow, replaced).refuse_losses(made))
    }

    /// Returns whether there is an output that the job will replace.
    fn check_output(&self, job: &FlowJob, state: &JobState) -> Result<bool> {
        let settings = job.settings.varied(|resolved| resolved.job.overwrite |= state.is_own)?;
        let stores = settings.stores();
        let found =
            stores.stat(&job.output).context(|| format!("cannot look at the output {}", job.output))?;
        if settings.job.overwrite || found.is_none() {
            return Staging::check(&settings, &Inputs::default(), &stores).map(|()| found.is_some());
        }
        let first_file = || list_output(&job.output, &stores).ok()??.into_keys().next_back();
        let advice = match state.stranger.clone().or_else(first_file) {
            _ if !self.resume => {
                "; remove it, add -overwrite, or add -resume to go on from an earlier run".into()
            }
            Some(name) => {
                format!(", and its {name} is not as an earlier run left it; remove it, or add -overwrite")
            }
            None => String::from("; remove it, or add -overwrite"),
        };
        Err(Error::refused(format!("the output {} already exists{advice}", job.output)))
    }

    fn circumstances(&self, job: &FlowJob, engine: &Engine) -> Circumstances {
        let (rounds, mut outputs) = (job.rounds.as_deref(), OutputIndex::default());
        let mut needs = job.needs.clone();
        needs.sort_unstable_by_key(|need| &self.flow.jobs[*need].name);
        let places = needs.iter().map(|need| self.flow.jobs[*need].output.clone());
        // Only whether a path lies in one is ever asked.
        places
            .chain(rounds.map(|rounds| Location::local(&rounds.folder)))
            .for_each(|place| outputs.insert(place.canonical(), 0));
        Circumstances {
            key: self.key,
            workshop: self.workshop.clone(),
            threads: engine.budget.workers(),
            bundled: engine.bundled.clone(),
            needed_results: needs.iter().map(|need| self.states[*need].result.get()).collect(),
            outputs: outputs.into(),
            looping: rounds
                .map(|rounds| (rounds.start.clone(), rounds.until.as_ref().map(ToString::to_string))),
        }
    }

    /// There is an outcome for each job. The scratch folder is left only if it holds something to resume with.
    pub async fn run(mut self, engine: &Engine) -> Result<Vec<JobOutcome>> {
        self.key = self.records.make_key()?;
        let neighbours = self.flow.scratch.parent().unwrap_or(&self.flow.scratch);
        abandoned_scratch(neighbours, KEPT_AFTER_FAILURE).for_each(|(folder, _lock)| drop(discard(&folder)));
        if !self.resume {
            (0..self.states.len()).try_for_each(|job| self.forget(job))?;
            self.flow
                .jobs
                .iter()
                .filter_map(|job| job.rounds.as_ref())
                .try_for_each(|rounds| discard(&rounds.folder))?;
        }
        let outcomes = self.flow.schedule(engine, async |job| self.take_turn(job, engine).await).await;
        if outcomes.iter().all(JobOutcome::is_success) {
            discard(&self.flow.scratch)?;
        }
        Ok(outcomes)
    }

    /// The jobs before it may have run, and yet made what they made before.
    async fn take_turn(&self, index: usize, engine: &Engine) -> JobOutcome {
        let (job, state) = (&self.flow.jobs[index], &self.states[index]);
        if let Some(record) = state.finished.as_ref().filter(|_| !state.is_forced) {
            let is_settled = job.needs.iter().all(|need| self.keeps(*need));
            match if is_settled { state.change.clone() } else { self.change(job, record, engine) } {
                Some(change) => say(engine, &job.settings, format!("out of date: {change}")),
                None if state.is_kept || !state.is_gone => return JobOutcome::Kept(record.run.clone()),
                None => {}
            }
        }
        self.run_job(index, engine).await.into()
    }

    /// Removes its scratch output, and keeps only the knowledge of which files are its own.
    fn forget(&self, index: usize) -> Result<()> {
        let (job, files) = (&self.flow.jobs[index], self.states[index].files.clone());
        let record = (!files.is_empty()).then(|| OutputRecord { files, ..OutputRecord::default() });
        self.records.write(&job.output, record.as_ref())?;
        if job.is_declared { Ok(()) } else { discard(job.output.path()) }
    }

    async fn run_job(&self, index: usize, engine: &Engine) -> Result<Counters> {
        let (entry, job, state) = (&self.flow.jobs[index], self.job(index)?, &self.states[index]);
        let before = state.finished.as_ref().and_then(|last| {
            last.content
                .or_else(|| content(&entry.output, &last.files, &self.workshop))
                .zip(Some(last.result))
        });
        self.forget(index)?;
        let keeps_tasks = self.resume && !matches!(engine.runner, Runner::Yarn(_));
        if self.resume && !keeps_tasks {
            self.tell_of_folder_rule(engine, &job);
        }
        let (circumstances, is_thorough) = (self.circumstances(entry, engine), self.resume);
        let (owned, own_circumstances) = (job.clone(), circumstances.clone());
        let run = RecordedRun {
            outlook: blocking(move || Outlook::of(owned, own_circumstances, is_thorough)).await.ok(),
            job: job.clone(),
            is_scratch: !entry.is_declared,

            circumstances,
            reuse: keeps_tasks.then(|| Reuse::new(self.workshop.clone(), state.is_forced)),
            commits: CommitRecorder {
                observer: engine.observer.clone(),
                records: self.records.clone(),
                output: entry.output.clone(),
                files: state.files.clone(),
            },
        };
        let mut done = RoundsDone::default();
        let ran = match entry.rounds.as_deref() {
            Some(rounds) => {
                done = progress::run_rounds(rounds, &run, engine).await?;
                run.commits.record_commit();
                rounds.publish(job, done.clone()).await
            }
            None => {
                let recording = Engine { observer: Arc::new(run.commits.clone()), ..engine.clone() };
                recording.run_reusing(job, run.reuse.clone()).await
            }
        };
        let counters = ran.inspect_err(|_| warn_if_unrecorded(self.forget(index)))?;

        let totals = counters.clone();
        let recorded = blocking(move || run.record_success(totals, done, before)).await;
        state.result.set(recorded.clone().unwrap_or_else(|_| sys::random()));
        warn_if_unrecorded(recorded.map(drop));
        Ok(counters)
    }
}

impl Drop for Resumable<'_> {
    fn drop(&mut self) {
        // This fails, as it should, if the folder holds anything.
        let _ = fs::remove_dir(&self.flow.scratch);
    }
}
