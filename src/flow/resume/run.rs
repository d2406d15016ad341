//! One run of a job, and what is recorded of it.

use std::sync::Arc;

use super::fingerprint::{Circumstances, Fingerprint, Outlook};
use super::records::{OutputListing, OutputRecord, RecordFolder, list_output, warn_if_unrecorded};
use crate::flow::rounds::RoundsDone;
use crate::flow::schedule::EarlierRun;
use crate::job::Settings;
use crate::messages::counters::Counters;
use crate::messages::error::Result;
use crate::messages::events::{Event, JobLabel, Observer};
use crate::resume::{Reuse, Seen, Workshop};
use crate::runner::Engine;
use crate::stage::FileStamp;
use crate::storage::Location;
use crate::sys;
use crate::sys::sync::lock;

pub struct RecordedRun {
    pub job: Arc<Settings>,
    pub circumstances: Circumstances,
    /// None unless its tasks are kept.
    pub reuse: Option<Arc<Reuse>>,
    /// None if it could not be taken, and then the job fails or runs again.
    pub outlook: Option<Outlook>,
    pub commits: CommitRecorder,
    /// Its output is removed once the flow has succeeded.
    pub is_scratch: bool,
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

    /// Records that it has succeeded, and returns what stands for its output. `before` are the content and the
    /// result of its last run.
    pub fn record_success(
        &self,
        counters: Counters,
        rounds: RoundsDone,
        before: Option<(u64, u64)>,
    ) -> Result<u64> {
        let (CommitRecorder { records, output, .. }, workshop) =
            (&self.commits, &self.circumstances.workshop);
        let files = list_output(output, &self.job.stores())?.unwrap_or_default();
        // Reading it all takes time, which only `-resume` may ask for.
        let content = self.reuse.as_ref().and_then(|_| content(output, &files, workshop));
        let same_as_before =
            before.filter(|(earlier, _)| Some(*earlier) == content).map(|(_, result)| result);
        let result = same_as_before.or(content).unwrap_or_else(sys::random);
        let store = workshop.store.as_ref().ok().filter(|_| self.is_scratch);
        let copy = store.and_then(|store| store.pack(output.path()).ok());
        let tasks = self.reuse.as_ref().map(|reuse| lock(&reuse.tasks).clone()).unwrap_or_default();
        let (fingerprint, run) = (self.fingerprint(), EarlierRun { counters, tasks });
        let record =
            OutputRecord { result, content, copy, fingerprint, files, was_committing: false, rounds, run };
        records.write(output, Some(&record)).map(|()| result)
    }
}

/// The hash of the names and contents of a local output's `files`.
pub fn content(output: &Location, files: &OutputListing, workshop: &Workshop) -> Option<u64> {
    let (folder, mut hasher) = (output.as_local()?, blake3::Hasher::new());
    for name in files.keys() {
        let path = folder.join(name);
        let digest = workshop.project.digests.content(&path, FileStamp::of(&path.metadata().ok()?)).ok()?;
        hasher.update(format!("{name}\0{digest}").as_bytes());
    }
    hasher.finalize().as_bytes().first_chunk().map(|bytes| u64::from_le_bytes(*bytes))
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
