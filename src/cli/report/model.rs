//! A report's data, as its JSON form has it. Each `start` is in seconds since the command began.

use super::outcome::{Failure, JobResult};
use crate::messages::counters::Counters;
use crate::messages::events::Phase;
use serde::{Serialize, Serializer};

#[derive(Serialize)]
pub struct Report {
    pub version: &'static str,
    pub started: String,
    pub seconds: f64,
    pub workers: usize,
    pub succeeded: bool,
    pub error: Option<String>,
    pub results: Vec<JobResult>,
    pub failures: Vec<Failure>,
    pub streamrun: Own,
    pub jobs: Vec<Job>,
}

/// What streamrun's own process used.
#[derive(Serialize)]
pub struct Own {
    pub cpu_seconds: f64,
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Succeeded,
    Failed,
    /// By a signal, by the failure of another task, or because nobody reads the output.
    #[default]
    Stopped,
}

#[derive(Default, Serialize)]
pub struct Job {
    pub id: String,
    pub name: String,
    pub state: State,
    pub error: Option<String>,
    pub start: f64,
    pub seconds: f64,
    pub bottleneck: String,
    /// Unknown if another job ran at the same time.
    pub own_cpu_seconds: Option<f64>,
    pub phases: Vec<Span>,
    pub stages: Vec<Stage>,
    pub partitions: Vec<Partition>,
    pub hottest_keys: Vec<HotKey>,
    pub counters: Counters,
    pub warnings: Vec<String>,
    pub advice: Vec<String>,
    /// The last lines of all stages.
    pub stderr: Vec<String>,
    pub tasks: Vec<Task>,
}

#[derive(Serialize)]
pub struct Span {
    #[serde(serialize_with = "by_name")]
    pub phase: Phase,
    pub start: f64,
    pub seconds: f64,
}

/// One attempt.
#[derive(Serialize)]
pub struct Task {
    #[serde(serialize_with = "by_name")]
    pub phase: Phase,
    pub task: usize,
    /// Zero, unless it is a further range that was cut from the task.
    pub range: u32,
    pub attempt: u32,
    pub state: State,
    pub start: f64,
    pub seconds: f64,
    pub input: String,
    pub input_bytes: Option<u64>,
    /// Its last `reporter:status:` text.
    pub status: Option<String>,
    pub error: Option<String>,
}

/// Summed over all attempts, failed ones too.
#[derive(Serialize)]
pub struct Stage {
    #[serde(serialize_with = "by_name")]
    pub phase: Phase,
    pub stage: String,
    pub command: String,
    pub processes: u64,
    pub cpu_seconds: f64,
    /// Of its largest process.
    pub peak_memory_bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct Partition {
    pub partition: usize,
    pub records: u64,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct HotKey {
    pub key: String,
    pub records: u64,
    pub partition: usize,
}

impl Job {
    pub fn reduced_records(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.records).sum()
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }
}

fn by_name<S: Serializer>(phase: &Phase, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(phase)
}
