//! What one job's `overwrite` must never remove: a file that another job uses and that no job makes again.
//!
//! A job that reads `data/part-00000` reads the output `data`. One that reads `data/raw.txt` reads what merely
//! lies there. Each job checks its own files as it starts.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::bound::{Flow, FlowJob};
use super::outputs::OutputIndex;
use crate::engine::commit::would_lose;
use crate::job::{FileRole, UsedFile, is_hidden};
use crate::messages::error::{Context, Error, Result};
use crate::storage::{Location, Stores, glob};

/// The outputs that exist, and that their jobs will replace.
pub struct Replaced<'a> {
    flow: &'a Flow,
    jobs: Vec<usize>,
    index: OutputIndex,
}

impl<'a> Replaced<'a> {
    pub fn new(flow: &'a Flow, jobs: Vec<usize>) -> Self {
        let mut index = OutputIndex::default();
        jobs.iter().for_each(|job| index.insert(flow.jobs[*job].output.canonical(), *job));
        Self { flow, jobs, index }
    }

    /// `made` says whether a job wrote the file at some path in its output.
    pub fn refuse_losses(&self, made: impl Fn(usize, &Path) -> bool) -> Result<()> {
        if let Some(writer) = self.threat_to(&Location::local(&self.flow.path), &Stores::default()) {
            return Err(self.refuse(writer, &format!("the flow's file {}", self.flow.path.display())));
        }
        let has_remote = self.jobs.iter().any(|job| self.flow.jobs[*job].output.as_local().is_none());
        for (reader, job) in self.flow.jobs.iter().enumerate().filter(|_| !self.jobs.is_empty()) {
            let stores = job.settings.stores();
            for used in job.files(has_remote).map_err(|error| error.in_job(&job.name))? {
                let threat = self.threat_to(&used.location, &stores);
                let Some(writer) = threat.filter(|writer| *writer != reader) else { continue };
                if used.role == FileRole::Written || self.is_referenced(job, writer, &used) {
                    continue;
                }
                let output = self.flow.jobs[writer].output.canonical();
                let held = stores.walk(&used.location, &|file| !is_hidden(file.file_name()));
                for file in held.context(|| format!("cannot list {}", self.flow.jobs[writer].output))? {
                    if !file.location.canonical().way_from(&output).is_some_and(|way| made(writer, way)) {
                        let shown = match used.role {
                            FileRole::Variable => "a file that a variable names".into(),
                            _ => job.settings.paths.show(&file.location),
                        };
                        let what =
                            format!("{shown}, which the job {} uses and this flow did not make", job.name);
                        return Err(self.refuse(writer, &what));
                    }
                }
            }
        }
        Ok(())
    }

    /// The job whose overwriting would remove `location`, or a link on the way to it.
    fn threat_to(&self, location: &Location, stores: &Stores) -> Option<usize> {
        let place = location.canonical();
        // A path with no links needs only one look, however many jobs there are.
        if location.as_local() == Some(&place.path) {
            return self.index.holding(&place).map(|(job, _)| job);
        }
        self.jobs.iter().copied().find(|job| would_lose(&self.flow.jobs[*job].output, location, stores))
    }

    /// Whether `used` comes from `${jobs.NAME}`, which means the new output whatever the old one holds.
    fn is_referenced(&self, reader: &FlowJob, writer: usize, used: &UsedFile) -> bool {
        let writer = &self.flow.jobs[writer];
        let output = writer.output.path().as_os_str().as_bytes();
        let holds = |path: &[u8]| memchr::memmem::find(used.word.as_bytes(), path).is_some();
        reader.referenced.contains(&writer.name)
            && (used.word.is_empty() || holds(output) || holds(&glob::escape(output)))
    }

    fn refuse(&self, writer: usize, what: &str) -> Error {
        let FlowJob { name, output, .. } = &self.flow.jobs[writer];
        Error::refused(format!("overwrite will not replace {output}: it holds {what}; move one of them"))
            .in_job(name)
    }
}
