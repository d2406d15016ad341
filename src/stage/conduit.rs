//! What the thread that feeds a pipeline and the thread that watches it know of each other.

use std::io::PipeReader;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// How often a waiting thread looks for a reason to stop.
pub const TICK_MILLIS: u8 = 20;

#[derive(Default)]
pub struct Conduit {
    /// The read end of each process's stdin. Holding it means that no writer ever meets a broken pipe, and
    /// that what a process leaves unread can be counted.
    pub pipes: Vec<PipeReader>,
    /// The bytes that have been handed over for the first pipe, and those of them that it has taken.
    pub offered: AtomicU64,
    pub written: AtomicU64,
    /// The first process has stopped reading, so the rest of its input is dropped.
    is_closed: AtomicBool,
    has_failed: AtomicBool,
}

/// How far a chain's processes have come with their input, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    pub written: u64,
    /// What the first process has yet to read of that.
    pub unread: u64,
    /// The most that lies before any later process.
    pub further_on: u64,
    /// The first process will read no more.
    pub is_closed: bool,
}

impl Conduit {
    pub fn new(pipes: Vec<PipeReader>) -> Self {
        Self { pipes, ..Self::default() }
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub fn fail(&self) {
        self.has_failed.store(true, Relaxed);
        self.close();
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// The bytes that lie before the process `index`.
    pub fn unread(&self, index: usize) -> u64 {
        rustix::io::ioctl_fionread(&self.pipes[index]).unwrap_or(0)
    }

    pub fn backlog(&self) -> Backlog {
        let written = self.written.load(Relaxed);
        let further_on = (1..self.pipes.len()).map(|index| self.unread(index)).max().unwrap_or(0);
        Backlog { written, unread: self.unread(0).min(written), further_on, is_closed: self.is_closed() }
    }
}
