//! A flow whose parameters have been filled in.

use std::path::PathBuf;
use std::sync::Arc;

use crate::job::{Resolved, Settings};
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
