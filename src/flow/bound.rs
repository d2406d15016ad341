//! A flow whose parameters have been filled in.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::rounds::Loop;
use crate::job::{Resolved, Settings};
use crate::messages::error::Result;
use crate::storage::Location;

#[derive(Default)]
pub struct Flow {
    /// The flow's file, as an absolute path.
    pub path: PathBuf,
    /// Each comes after the jobs that it needs.
    pub jobs: Vec<FlowJob>,
    /// The jobs that repeat, by name. Their `settings` are those of the first round, with the job's own output.
    pub loops: HashMap<String, Loop>,
    /// Each job that uses `${jobs.NAME}`, with that name.
    pub references: HashSet<(String, String)>,
    /// Each output that other jobs need and that was moved from where the file declares it, with its new place.
    pub moved: Vec<(Location, Location)>,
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
