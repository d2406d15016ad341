//! A flow whose parameters have been filled in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::rounds::Loop;
use super::scratch::scratch_path;
use crate::job::{Resolved, Settings};
use crate::messages::counters::Counters;
use crate::messages::error::{Error, Result};
use crate::runner::Engine;
use crate::storage::Location;

#[derive(Default)]
pub struct Flow {
    /// The flow's file, as an absolute path. Empty for a single job.
    pub path: PathBuf,
    /// Each comes after the jobs that it needs.
    pub jobs: Vec<FlowJob>,
    /// Each output that other jobs need and that was moved from where the file declares it, with its new place.
    pub moved: Vec<(Location, Location)>,
    /// The folder for the outputs that have no place of their own.
    pub scratch: PathBuf,
    /// What the user should hear before the flow runs.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct FlowJob {
    pub name: String,
    /// For a loop, those of its first round, with the job's own output.
    pub settings: Arc<Settings>,
    /// Places in [`Flow::jobs`].
    pub needs: Vec<usize>,
    /// The jobs that it names as `${jobs.NAME}`.
    pub referenced: Vec<String>,
    pub rounds: Option<Rc<Loop>>,
    /// Where the job writes.
    pub output: Location,
    /// Whether the file gives it an `output`.
    pub is_declared: bool,
    /// Whether it is meant for its own number of reducers only.
    pub has_fixed_reducers: bool,
}

impl Flow {
    /// A single job as a flow of one, unless it prints its output.
    pub fn of_job(settings: &Arc<Settings>) -> Option<Self> {
        let output = settings.output.clone()?;
        let scratch =
            scratch_path(output.join(output.canonical().path).uri().as_ref(), &BTreeSet::new(), None);
        let job = FlowJob::alone(Settings::clone(settings), output);
        Some(Self { jobs: vec![job], scratch, ..Self::default() })
    }

    pub fn file(&self) -> Option<&Path> {
        Some(self.path.as_path()).filter(|path| *path != Path::new(""))
    }
}

impl FlowJob {
    /// A job that is in no flow's file, and has no name.
    pub fn alone(settings: Settings, output: Location) -> Self {
        let (name, settings) = (String::new(), settings.into());
        Self {
            name,
            settings,
            needs: Vec::new(),
            referenced: Vec::new(),
            rounds: None,
            output,
            is_declared: true,
            has_fixed_reducers: false,
        }
    }

    /// Runs it with `settings`, which are its own or a variation of them.
    pub async fn run(&self, engine: &Engine, settings: &Settings) -> Result<Counters> {
        let settings = settings.ready()?.into();
        match &self.rounds {
            Some(rounds) => rounds.run(engine, settings).await,
            None => engine.run_resolved(settings).await,
        }
    }

    /// Names the job in `error`, if it has a name.
    pub fn blame(&self, error: Error) -> Error {
        if self.name.is_empty() { error } else { error.in_job(&self.name) }
    }

    pub fn vary(&mut self, change: impl FnOnce(&mut Resolved)) -> Result<()> {
        self.settings = self.settings.varied(change)?.into();
        Ok(())
    }
}
