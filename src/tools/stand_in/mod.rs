//! Stand-ins for the `hadoop`, `mapred`, `yarn` and `hdfs` commands.

mod dispatch;
mod fs;
mod install;
mod job;
mod job_paths;
mod place;
mod root;
mod running;
mod status;

pub use dispatch::{Request, dispatch};
pub use install::{NAMES, install, link_self};
pub use root::Root;
pub use running::RunningJob;
