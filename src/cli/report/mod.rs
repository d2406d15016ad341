//! `-report`: what happened in a command's jobs, as a page or as JSON.

mod bottleneck;
mod file;
mod model;
mod outcome;
mod page;
mod recording;
mod timeline;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use crate::messages::events::{Event, JobLabel};
use crate::{Error, Result, sys};
use file::ReportFile;
use model::{Own, Report};
use nix::unistd::Pid;
use outcome::Failure;
pub use outcome::JobResult;
pub use recording::reduced_records;
use recording::{Recording, own_cpu_seconds};

use super::lock;
use crate::job::Settings;

/// Gathers events, and writes the files at the end.
pub struct Reporter {
    files: Mutex<Vec<ReportFile>>,
    workers: usize,
    started: jiff::Timestamp,
    began: Instant,
    jobs: Mutex<Vec<Recording>>,
    results: Mutex<Vec<JobResult>>,
    failures: Mutex<Vec<Failure>>,
}

impl Reporter {
    /// Fails if a file could not be written, so that no job runs in vain.
    pub fn new(paths: &[PathBuf], workers: usize) -> Result<Self> {
        Ok(Self {
            files: Mutex::new(paths.iter().map(|path| ReportFile::new(path)).collect::<Result<_>>()?),
            workers,
            started: jiff::Timestamp::now(),
            began: Instant::now(),
            jobs: Mutex::default(),
            results: Mutex::default(),
            failures: Mutex::default(),
        })
    }

    /// Refuses a job that uses one of the files. Then none is written, not even to tell of the refusal.
    pub fn admit(&self, job: &Settings) -> Result<()> {
        let mut files = lock(&self.files);
        files.iter().try_for_each(|file| file.refuse_if_used_by(job)).inspect_err(|_| files.clear())
    }

    pub fn record(&self, job: &JobLabel, event: &Event) {
        if matches!(event, Event::Progress { .. }) {
            return;
        }
        let mut jobs = lock(&self.jobs);
        let now = self.began.elapsed().as_secs_f64();
        let place = jobs.iter().rposition(|known| known.id() == job.id).unwrap_or_else(|| {
            let mut new = Recording::new(job, now);
            jobs.iter_mut().for_each(|other| new.overlap(other));
            jobs.push(new);
            jobs.len() - 1
        });
        jobs[place].add(event, now);
    }

    pub fn record_result(&self, result: JobResult) {
        lock(&self.results).push(result);
    }

    pub fn record_failure(&self, error: &Error) {
        lock(&self.failures).push(Failure::of(error));
    }

    pub fn write(&self, succeeded: bool) -> Result<()> {
        let failures = std::mem::take(&mut *lock(&self.failures));
        let seconds = self.began.elapsed().as_secs_f64();
        let jobs = std::mem::take(&mut *lock(&self.jobs));
        let report = Report {
            version: env!("CARGO_PKG_VERSION"),
            started: self.started.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            seconds,
            workers: self.workers,
            succeeded,
            error: failures.last().map(|failure| failure.message.clone()),
            results: std::mem::take(&mut *lock(&self.results)),
            failures,
            streamrun: Own {
                cpu_seconds: own_cpu_seconds(),
                peak_memory_bytes: sys::peak_memory(Pid::this()),
            },
            jobs: jobs.into_iter().map(|job| job.finish(seconds)).collect(),
        };
        // One that fails does not cost the others.
        lock(&self.files).iter().map(|file| file.write(&report)).fold(Ok(()), Result::and)
    }
}
