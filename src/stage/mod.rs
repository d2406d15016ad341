//! The one place that starts stages: finding them, feeding them, reading them and ending them.

mod archive;
mod chain;
mod conduit;
mod decoder;
mod encoder;
mod env;
mod hints;
mod keep;
mod launcher;
mod leftovers;
mod observe;
mod pace;
mod pipeline;
mod process;
mod program;
mod replay;
mod side_files;
mod stderr;
mod stdin;
mod variables;
mod workdirs;

pub use chain::Feed;
pub use conduit::Backlog;
pub use env::{AttemptStats, Holder, StageEnv};
pub use launcher::Launcher;
pub use observe::{
    Access, FileStamp, OBSERVE, Observation, PathState, Sighting, become_observed, is_fleeting,
};
pub use program::{Bundled, Program};
