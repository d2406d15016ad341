//! Running tasks under Slurm, through a folder that all nodes see.
//!
//! A phase's tasks lie in a queue in that folder. A few *elements*, which are the members of a job array or the
//! tasks of a step, each run `streamrun task`: they claim one task after the other, and write a journal. The
//! submitter reads the journals, offers a task again if it failed or was lost, and submits a new *batch* of
//! elements whenever too few are left. It takes one outcome for each task, so a task that runs twice does no harm.

mod allocation;
mod backlog;
mod batch;
mod cluster;
mod commands;
mod driver;
mod folder;
mod journal;
mod node;
mod options;
mod outage;
mod queue;
mod states;
mod submitter;

pub(super) use cluster::Cluster;
pub use node::run_element;
pub use options::Slurm;
