//! Stand-ins for the `hadoop`, `mapred`, `yarn` and `hdfs` commands.

mod dispatch;
mod examples;
mod file_status;
mod fs;
mod install;
mod job;
mod job_paths;
mod namespace;
mod path_error;
mod place;
mod questions;
mod respell;
mod root;
mod running;
mod site;
mod spelling;
mod status;

pub use dispatch::{Request, config_folder, dispatch};
pub use install::{NAMES, install, link_self};
pub use root::Root;
pub use running::RunningJob;
pub use site::CONFIG_VARIABLE;
