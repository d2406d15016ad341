//! The one place that starts stages: finding them, feeding them, reading them and ending them.

mod archive;
mod chain;
mod decoder;
mod encoder;
mod environment;
mod hints;
mod launcher;
mod pace;
mod pipeline;
mod process;
mod program;
mod replay;
mod stderr;
mod workdirs;

pub use chain::{AttemptStats, Feed, StageEnv};
pub use launcher::Launcher;
pub use program::{Bundled, Program};
