//! Printing the parts of tasks that run at once, in the order of the tasks.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::{Condvar, Mutex, Once, PoisonError};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use tokio_util::sync::CancellationToken;

use super::part::is_part;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Emitter, Event};
use crate::storage::anonymous_file;
use crate::sys;
use crate::sys::sync::lock;

pub struct OrderedStdout {
    stdout: File,
    /// The task whose turn it is.
    turn: Mutex<usize>,
    turn_passed: Condvar,
    cancel: CancellationToken,
    events: Emitter,
    announced: Once,
}

impl OrderedStdout {
    pub fn new(cancel: CancellationToken, events: Emitter) -> Result<Self> {
        let stdout = File::from(
            io::stdout().as_fd().try_clone_to_owned().context(|| "cannot write to stdout".into())?,
        );
        // Opened anew, a pipe can be non-blocking for us alone, so that a stalled reader cannot hold up Ctrl-C.
        let is_pipe = stdout.metadata()?.file_type().is_fifo();
        let stdout = is_pipe.then(sys::reopen_stdout).flatten().unwrap_or(stdout);
        Ok(Self {
            stdout,
            turn: Mutex::new(0),
            turn_passed: Condvar::new(),
            cancel,
            events,
            announced: Once::new(),
        })
    }

    /// With `hold`, nothing is printed before `finish`, because the attempt may be retried.
    pub fn part(&self, task: usize, hold: bool) -> StdoutPart<'_> {
        StdoutPart { order: self, task, hold, waiting: None }
    }

    /// Prints and removes the parts that a cluster left in `folder`. The caller keeps folders in order.
    pub fn print_parts(&self, folder: &Path) -> Result<()> {
        let mut files =
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.sort();
        for part in files.iter().filter(|file| is_part(file)) {
            self.print(&mut File::open(part)?)?;
            fs::remove_file(part)?;
        }
        Ok(())
    }

    fn print(&self, part: &mut File) -> Result<()> {
        let mut buffer = vec![0; 256 << 10];
        loop {
            match part.read(&mut buffer).context(|| "cannot read a finished part back".into())? {
                0 => return Ok(()),
                count => self.write(&buffer[..count])?,
            }
        }
    }

    fn write(&self, mut bytes: &[u8]) -> Result<()> {
        if bytes.len() >= 64 << 10 {
            sys::grow_pipe(&self.stdout, 256 << 10);
        }
        while !bytes.is_empty() {
            self.announced.call_once(|| self.events.emit(Event::Printing));
            match (&self.stdout).write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Err(Error::OutputClosed),
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) =>
                {
                    if self.cancel.is_cancelled() {
                        return Err(Error::Cancelled);
                    }
                    let _ = poll(&mut [PollFd::new(self.stdout.as_fd(), PollFlags::POLLOUT)], 50u8);
                }
                // Not `Failed`, since a retry would print its records twice.
                Err(error) => return Err(Error::refused(format!("cannot write to stdout: {error}"))),
                Ok(count) => bytes = &bytes[count..],
            }
        }
        Ok(())
    }

    fn wait_for_turn(&self, task: usize) -> Result<()> {
        let mut turn = lock(&self.turn);
        while *turn != task {
            if self.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            turn = self
                .turn_passed
                .wait_timeout(turn, Duration::from_millis(20))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        Ok(())
    }
}

/// Writes straight through once it is the task's turn, and to a temporary file until then.
pub struct StdoutPart<'a> {
    order: &'a OrderedStdout,
    task: usize,
    hold: bool,
    waiting: Option<File>,
}

impl StdoutPart<'_> {
    fn print_waiting(&mut self) -> Result<()> {
        let Some(mut file) = self.waiting.take() else { return Ok(()) };
        file.rewind()?;
        self.order.print(&mut file)
    }

    /// Waits for the earlier tasks, prints the rest, and lets the next task print.
    pub fn finish(mut self) -> Result<()> {
        self.order.wait_for_turn(self.task)?;
        self.print_waiting()?;
        *lock(&self.order.turn) += 1;
        self.order.turn_passed.notify_all();
        Ok(())
    }
}

impl Write for StdoutPart<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.hold && *lock(&self.order.turn) == self.task {
            self.print_waiting()?;
            self.order.write(bytes)?;
        } else {
            let file = self.waiting.take().map_or_else(anonymous_file, Ok)?;
            let action = || format!("cannot keep output in {}", std::env::temp_dir().display());
            self.waiting.insert(file).write_all(bytes).context(action)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
