//! Where a job's tasks run: on this machine, on Slurm, or as a job of Hadoop's on YARN.

mod engine;
mod local;
mod slurm;
mod tool;
mod yarn;

pub(crate) use crate::engine::blocking;
pub use engine::{Engine, Runner};
pub use slurm::{Slurm, run_element};
pub use yarn::{NEEDS_HADOOP, Yarn, run_stage};
