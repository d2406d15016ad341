//! What the user asks of Slurm.

use std::ffi::OsString;
use std::path::PathBuf;

/// What the user asks of Slurm.
#[derive(Clone, Debug, Default)]
pub struct Slurm {
    pub partition: Option<String>,
    pub account: Option<String>,
    /// The limit for each element, as `sbatch --time` takes it.
    pub time: Option<String>,
    /// More words for `sbatch`, or for `srun` inside an allocation.
    pub options: Vec<OsString>,
    /// The most elements in a batch. The default depends on the CPUs.
    pub jobs: Option<usize>,
    /// Where the work folder goes, if not beside a local output or in the job's folder.
    pub work_dir: Option<PathBuf>,
}
