//! Running jobs: planning them, starting and retrying their tasks, and committing their output.

mod advice;
mod coordinator;
mod engine;
mod local;
mod prepare;

pub use engine::Engine;
pub use local::run_task;
pub use prepare::{Plan, Splits};
