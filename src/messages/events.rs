//! What a running job tells whoever watches it.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::messages::counters::Counters;
use crate::messages::error::Error;
use crate::sys::sync::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Map,
    Reduce,
}

/// One try of one task. A map task that takes several splits has the number of its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attempt {
    pub phase: Phase,
    pub task: usize,
    /// From zero. The attempts at each further range that is cut from the task start at the next free thousand.
    pub number: u32,
}

impl Attempt {
    /// The most attempts at one range.
    pub(crate) const MOST: u32 = 1000;

    pub(crate) fn first(phase: Phase, task: usize) -> Self {
        Self { phase, task, number: 0 }
    }

    /// Zero, unless this is at a further range that was cut from a split or partition.
    pub fn range(&self) -> u32 {
        self.number / Self::MOST
    }

    /// How many attempts at its range came before it.
    pub fn earlier(&self) -> u32 {
        self.number % Self::MOST
    }

    /// Hadoop's name for the task, in the job `job_id`.
    pub fn task_id(&self, job_id: &str) -> String {
        let side = if self.phase == Phase::Map { 'm' } else { 'r' };
        format!("task{}_{side}_{:06}", job_id.trim_start_matches("job"), self.task)
    }

    pub fn id(&self, job_id: &str) -> String {
        format!("attempt{}_{}", self.task_id(job_id).trim_start_matches("task"), self.number)
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if *self == Self::Map { "map" } else { "reduce" })
    }
}

/// Which job an event is from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobLabel {
    /// Such as `job_1700000000000_0001`.
    pub id: String,
    /// `mapreduce.job.name`, or empty.
    pub name: String,
}

/// What all the processes of one stage used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StageUse {
    pub stage: String,
    pub command: String,
    pub starts: u64,
    pub cpu: Duration,
    /// Unknown for a process that ended before it was sampled.
    pub peak_memory: Option<u64>,
}

impl StageUse {
    /// Adds this to the entry for its stage.
    pub fn add_to(&self, totals: &mut Vec<Self>) {
        match totals.iter_mut().find(|total| total.stage == self.stage) {
            Some(total) => {
                total.starts += self.starts;
                total.cpu += self.cpu;
                total.peak_memory = total.peak_memory.max(self.peak_memory);
            }
            None => totals.push(self.clone()),
        }
    }
}

/// The figures of a task that succeeded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskReport {
    pub counters: Counters,
    pub stages: Vec<StageUse>,
    /// Bytes of input: stored bytes for a map task, keys and values for a reduce task.
    pub input_bytes: u64,
    /// A reduce task's largest groups with their numbers of records, largest first. Long keys are cut.
    pub hottest_keys: Vec<(Vec<u8>, u64)>,
}

/// One thing that happened in a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// The job has passed its checks.
    JobStarted,
    /// `work` is stored bytes for maps and records for reduces. Neither is known for a pipe.
    /// `tasks` does not count the further ranges that are cut from them.
    PhaseStarted {
        phase: Phase,
        tasks: Option<usize>,
        work: Option<u64>,
    },
    TaskStarted {
        attempt: Attempt,
        input: String,
    },
    /// More of the phase's `work` is done. Tasks read a little past their ends, so the sum is rough.
    Progress {
        attempt: Attempt,
        work: u64,
    },
    /// A `reporter:status:` line.
    Status {
        attempt: Attempt,
        text: String,
    },
    /// Other lines of a stage's stderr, each ended by LF.
    Stderr {
        attempt: Attempt,
        lines: Vec<u8>,
    },
    TaskFinished {
        attempt: Attempt,
        report: TaskReport,
    },
    TaskFailed {
        attempt: Attempt,
        error: Error,
        will_retry: bool,
        /// What its stages had used by then. Empty if the attempt was lost with its node.
        stages: Vec<StageUse>,
    },
    /// The job is about to print its first record on stdout.
    Printing,
    /// Something that may make the result other than the user meant. Each text comes once a job.
    Warning(String),
    /// How the job could run faster.
    Advice(String),
    /// What `-resume` reuses, and why the rest runs.
    Resumed(String),
    /// All tasks have succeeded, and the output is about to appear.
    Committing,
    JobEnded(Result<Counters, Error>),
}

/// Called from many threads, the data threads among them, so it should be quick.
pub trait Observer: Send + Sync {
    fn event(&self, job: &JobLabel, event: &Event);
}

impl<F: Fn(&JobLabel, &Event) + Send + Sync> Observer for F {
    fn event(&self, job: &JobLabel, event: &Event) {
        self(job, event);
    }
}

/// Passes a job's events to its observer.
#[derive(Clone)]
pub(crate) struct Emitter {
    pub label: JobLabel,
    observer: Arc<dyn Observer>,
    warned: Arc<Mutex<HashSet<String>>>,
}

impl Emitter {
    pub fn new(label: JobLabel, observer: Arc<dyn Observer>) -> Self {
        Self { label, observer, warned: Arc::default() }
    }

    pub fn emit(&self, event: Event) {
        const MOST_WARNINGS: usize = 20;
        if let Event::Warning(text) = &event {
            let mut warned = lock(&self.warned);
            if warned.len() >= MOST_WARNINGS || !warned.insert(text.clone()) {
                return;
            }
        }
        self.observer.event(&self.label, &event);
    }
}
