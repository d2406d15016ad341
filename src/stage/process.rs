//! One running process, in a process group of its own that ends with it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::sys;

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(300);

pub struct Process {
    pid: Pid,
    /// Readable once it has ended. Without one, it has to be polled.
    pub exit_watch: Option<OwnedFd>,
    pub status: Option<ExitStatus>,
    pub peak_memory: Option<u64>,
    /// Known once it has been reaped.
    cpu: Option<Duration>,
    /// Nothing is left of its group, whose number may thus come to mean another.
    is_gone: bool,
}

/// Another thread's new child may still hold a program that we have just copied.
pub fn retry_while_busy<T>(mut start: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut pauses = (0..10).map(|round| Duration::from_millis(1 << round));
    loop {
        match (start(), pauses.next()) {
            (Err(error), Some(pause)) if error.kind() == io::ErrorKind::ExecutableFileBusy => sleep(pause),
            (started, _) => return started,
        }
    }
}

impl Process {
    /// Takes the command whole, since it holds pipe ends that must be closed here.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command.process_group(0);
        let child = retry_while_busy(|| command.spawn())?;
        let pid = Pid::from_raw(child.id() as i32);
        Ok(Self {
            pid,
            exit_watch: sys::exit_watch(pid),
            status: None,
            peak_memory: None,
            cpu: None,
            is_gone: false,
        })
    }

    /// Notes its status if it has ended.
    pub fn check(&mut self) -> io::Result<()> {
        if self.status.is_none() {
            self.status = sys::peek_status(self.pid)?;
            self.exit_watch.take_if(|_| self.status.is_some());
        }
        Ok(())
    }

    pub fn sample_memory(&mut self) {
        if self.status.is_none() {
            self.peak_memory = self.peak_memory.max(sys::peak_memory(self.pid));
        }
    }

    pub fn ask_to_stop(&self) {
        if !self.is_gone {
            let _ = killpg(self.pid, Signal::SIGTERM);
        }
    }

    pub fn kill(&self) {
        if !self.is_gone {
            let _ = killpg(self.pid, Signal::SIGKILL);
        }
    }

    /// For a process that has ended: whether any of its group is still running.
    pub fn has_survivors(&mut self) -> bool {
        self.cpu.get_or_insert_with(|| sys::reap(self.pid));
        self.is_gone = self.is_gone || killpg(self.pid, None).is_err();
        !self.is_gone
    }

    /// Kills whatever is left of its group, and returns its CPU time.
    pub fn end(&mut self) -> Duration {
        if !std::mem::replace(&mut self.is_gone, true) {
            let asked = Instant::now();
            while self.check().is_ok() && self.status.is_none() && asked.elapsed() < GRACE {
                sleep(Duration::from_millis(1));
            }
            let _ = killpg(self.pid, Signal::SIGKILL);
        }
        *self.cpu.get_or_insert_with(|| {
            // It may have left its group.
            let _ = nix::sys::signal::kill(self.pid, Signal::SIGKILL);
            sys::reap(self.pid)
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.ask_to_stop();
        self.end();
    }
}
