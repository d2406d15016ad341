//! Running tasks under Slurm, through a folder that all nodes see.
//!
//! A phase's tasks are dealt out to a few *elements*: the members of a job array, or the tasks of a step.
//! Each element is a `streamrun task` process that runs its share in turn and writes a journal. The tasks
//! of an element that is lost go into a new batch. Every file has one writer, so nothing needs a lock.

mod commands;
mod driver;
mod folder;
mod journal;
mod node;
mod phase;

use std::ffi::OsString;
use std::path::PathBuf;

pub use node::run_element;
pub(super) use phase::Cluster;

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
