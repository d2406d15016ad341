//! Running tasks under Slurm, through a folder that all nodes see.
//!
//! A phase's tasks are dealt out to a few *elements*: the members of a job array, or the tasks of a step.
//! Each element is a `streamrun task` process that runs its share in turn and writes a journal. The tasks
//! of an element that is lost go into a new batch. Every file has one writer, so nothing needs a lock.

mod cluster;
mod commands;
mod driver;
mod folder;
mod journal;
mod node;
mod options;

pub(super) use cluster::Cluster;
pub use node::run_element;
pub use options::Slurm;
