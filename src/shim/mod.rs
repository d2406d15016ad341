//! Stand-ins for the `hadoop`, `mapred`, `yarn` and `hdfs` commands.

use std::ffi::OsString;

pub const NAMES: [&str; 4] = ["hadoop", "mapred", "yarn", "hdfs"];

pub enum Request {
    /// The command has run, with this exit status.
    Done(u8),
    /// The caller is to run a job with these Streaming arguments.
    Job { args: Vec<OsString> },
}

/// Handles a call of the stand-in `name`.
pub fn dispatch(name: &str, args: &[OsString]) -> Request {
    todo!()
}
