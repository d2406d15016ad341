//! One run of a job, and what is recorded of it.

use std::io;
use std::sync::Arc;

use super::fingerprint::{Circumstances, Fingerprint, Outlook};
use super::records::{OutputListing, OutputRecord, RecordFolder, list_output, warn_if_unrecorded};
use crate::flow::rounds::RoundsDone;
use crate::flow::schedule::EarlierRun;
use crate::job::Settings;
use crate::messages::counters::Counters;
use crate::messages::error::Result;
use crate::messages::events::{Event, JobLabel, Observer};
use crate::resume::{Reuse, Seen};
use crate::runner::Engine;
use crate::stage::FileStamp;
use crate::storage::Location;
use crate::sys::sync::lock;

pub struct RecordedRun {
    pub job: Arc<Settings>,
    pub circumstances: Circumstances,
    /// None unless its tasks are kept.
    pub reuse: Option<Arc<Reuse>>,
    /// None if it could not be taken, and then the job fails or runs again.
    pub outlook: Option<Outlook>,
    pub commits: CommitRecorder,
}

impl RecordedRun {
    pub fn say(&self, engine: &Engine, text: String) {
        say(engine, &self.job, text);
    }

    /// For the job as far as it has come.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        let unobserved = || Seen { is_partial: self.job.processes().next().is_some(), ..Seen::default() };
        self.outlook
            .as_ref()?
            .fingerprint(self.reuse.as_ref().map_or_else(unobserved, |reuse| lock(&reuse.seen).clone()))
    }

    /// Records that it has succeeded, and returns what stands for its output. That is its content only if
    /// `is_compared`, since reading it all takes time.
    pub fn record_success(&self, counters: Counters, rounds: RoundsDone, is_compared: bool) -> Result<u64> {
        let CommitRecorder { records, output, .. } = &self.commits;
        let files = list_output(output, &self.job.stores())?.unwrap_or_default();
        let content = is_compared.then(|| self.content(output, &files).ok()).flatten();
        let result = content.unwrap_or_else(|| fastrand::u64(..));
        let tasks = self.reuse.as_ref().map(|reuse| lock(&reuse.tasks).clone()).unwrap_or_default();
        let (fingerprint, run) = (self.fingerprint(), EarlierRun { counters, tasks });
        records.write(
            output,
            Some(&OutputRecord { result, fingerprint, files, was_committing: false, rounds, run }),
        )?;
        Ok(result)
    }

    fn content(&self, output: &Location, files: &OutputListing) -> io::Result<u64> {
        let folder = output.as_local().ok_or(io::ErrorKind::Unsupported)?;
        let mut parts = Vec::new();
        for name in files.keys() {
            let (path, digests) = (folder.join(name), &self.circumstances.workshop.project.digests);
            parts.extend([name.clone(), digests.content(&path, FileStamp::of(&path.metadata()?))?]);
        }
        u64::from_str_radix(&self.circumstances.key.hash(parts)[..16], 16).map_err(io::Error::other)
    }
}

/// Tells the user what `-resume` makes of a job that has not started.
pub fn say(engine: &Engine, job: &Settings, text: String) {
    let name = job.properties.text("mapreduce.job.name").unwrap_or_default();
    engine.observer.event(&JobLabel { name, ..JobLabel::default() }, &Event::Resumed(text));
}

/// Records that a job is about to commit, in case the process is killed before it can record the result.
#[derive(Clone)]
pub struct CommitRecorder {
    pub observer: Arc<dyn Observer>,
    pub records: RecordFolder,
    pub output: Location,
    /// Those of the output that is about to be replaced.
    pub files: OutputListing,
}

impl CommitRecorder {
    pub fn record_commit(&self) {
        let record =
            OutputRecord { was_committing: true, files: self.files.clone(), ..OutputRecord::default() };
        warn_if_unrecorded(self.records.write(&self.output, Some(&record)));
    }
}

impl Observer for CommitRecorder {
    fn event(&self, job: &JobLabel, event: &Event) {
        if matches!(event, Event::Committing) {
            self.record_commit();
        }
        self.observer.event(job, event);
    }
}
