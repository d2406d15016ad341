//! Jobs that go wrong: what docs/reliability.md promises.

#[cfg(target_os = "linux")]
mod kills;
mod limits;
mod output;
mod stages;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::support::{Sandbox, wait_until};

/// Copies its input, and then waits for the file `go`.
const GATE: &str = "cat; touch waiting; until [ -e go ]; do sleep 0.01; done";

/// A job in a process group of its own, as a shell would start it.
struct Background(Child);

impl Background {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        let mut command = sandbox.command("sh");
        command
            .args(["-c", &format!("exec {line}")])
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(command.spawn().unwrap())
    }

    /// Returns once a stage has reached the `GATE`.
    fn at_gate(sandbox: &Sandbox, line: &str) -> Self {
        let job = Self::start(sandbox, line);
        wait_until("a stage waits", || fs::remove_file(sandbox.path("waiting")).is_ok());
        job
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    fn wait(&mut self) -> ExitStatus {
        wait_until("the job has ended", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = killpg(self.pid(), Signal::SIGKILL);
            let _ = self.0.wait();
        }
    }
}

/// What lies in the folders of `$TMPDIR`, or hidden beside the output.
fn litter(sandbox: &Sandbox) -> Vec<String> {
    let temporary = sandbox.names(sandbox.tmp()).into_iter().flat_map(|name| {
        if name.starts_with("streamrun-") { sandbox.names(sandbox.tmp().join(name)) } else { vec![name] }
    });
    temporary.chain(sandbox.names("").into_iter().filter(|name| name.starts_with('.'))).collect()
}

#[track_caller]
fn assert_no_litter(sandbox: &Sandbox) {
    assert_eq!(litter(sandbox), [""; 0]);
}

#[track_caller]
fn assert_left_nothing(sandbox: &Sandbox) {
    assert!(!sandbox.path("out").exists());
    assert_no_litter(sandbox);
}
