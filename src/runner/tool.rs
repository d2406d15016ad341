//! Starting a cluster's own commands, such as `sbatch` and `hadoop`. Stages start in `stage`.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::sys;

/// Its own process group keeps Ctrl-C from it: cut short, it could leave a job that nobody knows of.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    sys::while_spawning(|| command.spawn())
}

/// The child is killed if it is dropped.
pub fn spawn_async(command: Command) -> io::Result<tokio::process::Child> {
    sys::while_spawning(|| tokio::process::Command::from(command).kill_on_drop(true).spawn())
}
