//! Flows: several jobs in one TOML file, each run once the jobs that it needs have finished.
//!
//! A [`FlowFile`] is what the user wrote. Bound to its [`Params`], it is a [`Flow`] of plain [`Job`]s.

mod bind;
pub(crate) mod document;
mod file;
mod fill;
mod graph;
mod keys;
mod outputs;
mod params;
mod resume;
mod schedule;
mod template;
mod tree;

use std::path::PathBuf;

pub use file::FlowFile;
pub use outputs::Outputs;
pub use params::Params;
pub use resume::Resumable;
pub use schedule::Outcome;
pub(crate) use schedule::jobs_at_once;
pub(crate) use tree::walk;

use crate::job::Job;
use crate::storage::Location;

#[derive(Clone, Debug)]
pub struct Flow {
    /// The flow's file, as an absolute path.
    pub path: PathBuf,
    /// Each comes after the jobs that it needs.
    pub jobs: Vec<FlowJob>,
    /// The folder for the outputs that have no place of their own.
    pub scratch: PathBuf,
    /// What the user should hear before the flow runs.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct FlowJob {
    pub name: String,
    pub job: Job,
    /// Places in [`Flow::jobs`].
    pub needs: Vec<usize>,
    /// Where the job writes.
    pub output: Location,
    /// Whether the file gives it an `output`.
    pub is_declared: bool,
}
