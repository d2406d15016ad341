//! The values that replace a flow's defaults.

use std::path::{Path, PathBuf};

use crate::job::Definition;
use crate::messages::error::{Context, Result};

/// Each value comes with the folder where it starts, should it be a relative path. The last of a name counts.
#[derive(Clone, Debug, Default)]
pub struct Params(pub(super) Vec<(Definition, PathBuf)>);

impl Params {
    /// Values whose paths are relative to the working directory.
    pub fn from_command_line(definitions: &[Definition]) -> Result<Self> {
        let dir = std::env::current_dir().context(|| "cannot find the working directory".into())?;
        Ok(Self::default().with(definitions.iter().cloned(), &dir))
    }

    /// Adds values whose paths are relative to `dir`, which is absolute.
    pub fn with(mut self, definitions: impl IntoIterator<Item = Definition>, dir: &Path) -> Self {
        self.0.extend(definitions.into_iter().map(|definition| (definition, dir.into())));
        self
    }
}
