//! What a task is told, what it runs in, and what it gives back. All but the context can cross to another host.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::engine::commit::{Destination, OrderedStdout};

use crate::engine::plan::Split;
use crate::engine::shuffle::{Budget, KeyInterval, Run, RunStore, Sample, Segment};
use crate::format::kind::Schema;
use crate::job::Settings;
use crate::messages::events::{Attempt, Emitter, Event, Phase, TaskReport};
use crate::stage::{AttemptStats, Launcher, StageEnv};
use crate::storage::{Location, Stdin, Stores};
use crate::sys::sync::lock;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// Neighbouring splits, each with a mapper process of its own.
    Map(Vec<Split>),
    /// The segments are in the order of their splits.
    Reduce { partition: usize, segments: Vec<Segment>, keys: KeyInterval },
}

impl Work {
    pub fn attempt(&self, number: u32) -> Attempt {
        match self {
            Self::Map(splits) => {
                Attempt { phase: Phase::Map, task: splits.first().map_or(0, |split| split.index), number }
            }
            Self::Reduce { partition, .. } => Attempt { phase: Phase::Reduce, task: *partition, number },
        }
    }

    pub fn show(&self, settings: &Settings) -> String {
        match self {
            Self::Map(splits) => match &splits[..] {
                [first, _, ..] => format!("{} splits from {}", splits.len(), first.show(&settings.paths)),
                only => only.iter().map(|split| split.show(&settings.paths)).collect(),
            },
            Self::Reduce { partition, .. } => format!("partition {partition} of {}", settings.reducers),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TaskOutcome {
    pub report: TaskReport,
    pub runs: Vec<Run>,
    /// For range partitions.
    pub sample: Option<Sample>,
    /// The attempt's folder, if it wrote a part or side files.
    pub folder: Option<OsString>,
    /// A key that the mapper printed, if it printed no value at all.
    pub bare_key: Option<Vec<u8>>,
}

/// What the tasks of one job share within one process.
pub struct JobContext {
    pub settings: Arc<Settings>,
    pub events: Emitter,
    pub cancel: CancellationToken,
    pub budget: Arc<Budget>,
    pub stores: Arc<Stores>,
    pub launcher: Launcher,
    pub runs: RunStore,
    /// The types of the first input file's records.
    pub input_schema: Schema,
    /// Where attempts make their folders.
    pub work_dir: PathBuf,
    pub stdin: Option<Arc<Stdin>>,
    /// If set, tasks print their parts.
    pub stdout: Option<OrderedStdout>,
}

impl JobContext {
    pub fn map_output_schema(&self) -> Schema {
        self.settings.map.output(self.input_schema)
    }

    pub fn writes_parts(&self, phase: Phase) -> bool {
        phase == Phase::Reduce || self.settings.reducers == 0
    }
}

/// One attempt while it runs.
pub struct Task<'a> {
    pub job: &'a JobContext,
    pub attempt: Attempt,
    /// The threads that it may keep busy.
    pub threads: usize,
    /// Its part and its stages' side files go here. It is made by whoever needs it.
    pub folder: PathBuf,
    pub tally: Mutex<AttemptStats>,
    emit: Box<dyn Fn(Event) + Sync + 'a>,
}

impl<'a> Task<'a> {
    pub fn new(job: &'a JobContext, attempt: Attempt, threads: usize) -> Self {
        // A requeued cluster job repeats its attempt's number.
        let folder =
            job.work_dir.join(format!("{}-{}-{:08x}", attempt.phase, attempt.task, fastrand::u32(..)));
        Self {
            job,
            attempt,
            threads,
            folder,
            tally: Mutex::default(),
            emit: Box::new(|event| job.events.emit(event)),
        }
    }

    /// The surroundings for the stages of the split or partition `number`.
    pub fn stages(&self, number: usize, input: String) -> StageEnv<'_> {
        let job = self.job;
        let mut stages = StageEnv::new(
            &job.launcher,
            self.attempt,
            job.budget.workers(),
            &self.tally,
            &job.cancel,
            &self.emit,
        );
        let (own, id) = (Attempt { task: number, ..self.attempt }, &job.events.label.id);
        stages.input = input;
        stages.export([
            ("mapreduce.task.id", own.task_id(id).as_bytes()),
            ("mapreduce.task.attempt.id", own.id(id).as_bytes()),
            ("mapreduce.task.ismap", (own.phase == Phase::Map).to_string().as_bytes()),
            ("mapreduce.task.partition", number.to_string().as_bytes()),
            ("mapreduce.task.output.dir", Location::local(&self.folder).uri().as_bytes()),
        ]);
        stages
    }

    pub fn destination(&self) -> Destination<'_> {
        let Self { job, attempt, threads, .. } = *self;
        Destination {
            settings: &job.settings,
            attempt,
            folder: &self.folder,
            stdout: job.stdout.as_ref(),
            threads,
        }
    }

    pub fn count(&self, name: &str, amount: u64) {
        lock(&self.tally).counters.count(name, amount);
    }

    /// Completes what the map or reduce step returned.
    pub fn finish(self, mut outcome: TaskOutcome) -> TaskOutcome {
        let tally = std::mem::take(&mut *lock(&self.tally));
        (outcome.report.counters, outcome.report.stages) = (tally.counters, tally.stages);
        outcome.folder = self.folder.exists().then(|| self.folder.into());
        outcome
    }
}
