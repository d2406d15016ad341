//! Running jobs: planning them, starting and retrying their tasks, and committing their output.

mod advice;
mod coordinator;
mod engine;
mod local;
mod prepare;
mod slurm;
mod tool;
mod yarn;

pub(crate) use engine::blocking;
pub use engine::{Engine, Runner};
use local::run_task;
pub use prepare::{Plan, Splits};
pub use slurm::{Slurm, run_element};
pub use yarn::{NEEDS_HADOOP, Yarn, run_stage};
