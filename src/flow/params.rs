//! The values that replace a flow's defaults.

use std::path::{Path, PathBuf};

use crate::job::{Definition, Parallel};
use crate::messages::error::{Context, Result};
use crate::runner::Runner;
use crate::storage::KeptStreams;

/// What a run gives to a flow from outside its file.
#[derive(Clone, Debug, Default)]
pub struct Params {
    /// Each comes with the folder where it starts, should it be a relative path. The last of a name counts.
    pub(super) values: Vec<(Definition, PathBuf)>,
    /// For every job.
    pub bisect: bool,
    /// For every job, in place of its own.
    pub parallel: Option<Parallel>,
    /// For every job.
    pub cmdenv: Vec<Definition>,
    /// Where the jobs are going to run, which decides where scratch outputs go.
    pub runner: Runner,
    /// Flows that are bound with clones of these parameters can all read the same pipe.
    pub streams: KeptStreams,
}

impl Params {
    /// Values whose paths are relative to the working directory.
    pub fn from_command_line(definitions: &[Definition]) -> Result<Self> {
        let dir = std::env::current_dir().context(|| "cannot find the working directory".into())?;
        Ok(Self::default().with(definitions.iter().cloned(), &dir))
    }

    /// Adds values whose paths are relative to `dir`, which is absolute.
    pub fn with(mut self, definitions: impl IntoIterator<Item = Definition>, dir: &Path) -> Self {
        self.values.extend(definitions.into_iter().map(|definition| (definition, dir.into())));
        self
    }
}
