//! Flows: several jobs in one TOML file, each run once the jobs that it needs have finished.
//!
//! A [`FlowFile`] is what the user wrote. Bound to its [`Params`], it is a [`Flow`] of resolved jobs.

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

use std::path::PathBuf;
use std::sync::Arc;

pub use file::FlowFile;
pub use outputs::Outputs;
pub use params::Params;
pub use resume::Resumable;
pub use schedule::Outcome;
pub(crate) use schedule::jobs_at_once;

use crate::job::Resolved;
use crate::job::Settings;
use crate::messages::error::Result;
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
    pub settings: Arc<Settings>,
    /// Places in [`Flow::jobs`].
    pub needs: Vec<usize>,
    /// Where the job writes.
    pub output: Location,
    /// Whether the file gives it an `output`.
    pub is_declared: bool,
}

impl FlowJob {
    pub fn vary(&mut self, change: impl FnOnce(&mut Resolved)) -> Result<()> {
        self.settings = self.settings.varied(change)?.into();
        Ok(())
    }
}
