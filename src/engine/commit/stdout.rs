//! Printing the parts of tasks that run at once, in the order of the parts.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Once};

use nix::poll::{PollFd, PollFlags, poll};
use tokio_util::sync::CancellationToken;

use super::part_files::PartId;
use crate::job::PartNames;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{Emitter, Event};
use crate::storage::anonymous_file;
use crate::sys;
use crate::sys::sync::lock;

pub struct OrderedStdout {
    stdout: File,
    turn: Mutex<Turn>,
    cancel: CancellationToken,
    events: Emitter,
    announced: Once,
}

#[derive(Default)]
struct Turn {
    part: usize,
    /// Its first range has succeeded, so nothing that is printed of it can come again.
    is_settled: bool,
}

impl OrderedStdout {
    pub fn new(cancel: CancellationToken, events: Emitter) -> Result<Self> {
        let stdout = File::from(
            io::stdout().as_fd().try_clone_to_owned().context(|| "cannot write to stdout".into())?,
        );
        // Opened anew, a pipe can be non-blocking for us alone, so that a stalled reader cannot hold up Ctrl-C.
        let is_pipe = stdout.metadata()?.file_type().is_fifo();
        let stdout = is_pipe.then(sys::reopen_stdout).flatten().unwrap_or(stdout);
        Ok(Self { stdout, turn: Mutex::default(), cancel, events, announced: Once::new() })
    }

    /// With `hold`, nothing is printed before [`Self::settle`], because the attempt may be retried.
    pub(super) fn part(self: &Arc<Self>, id: PartId, hold: bool) -> StdoutPart {
        StdoutPart { order: self.clone(), id, hold, waiting: Arc::default() }
    }

    /// Says that the part whose turn it is will not be begun again.
    pub fn settle(&self) {
        lock(&self.turn).is_settled = true;
    }

    /// Prints and removes the parts that Hadoop left in `folder`.
    pub fn print_parts(&self, folder: &Path, names: &PartNames) -> Result<()> {
        let mut files =
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.sort();
        for part in files.iter().filter(|file| names.is_part(file)) {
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
}

/// Writes straight through once it is the part's turn, and to a temporary file until then.
#[derive(Clone)]
pub struct StdoutPart {
    order: Arc<OrderedStdout>,
    id: PartId,
    hold: bool,
    waiting: Arc<Mutex<Option<File>>>,
}

impl StdoutPart {
    fn print_waiting(&self) -> Result<()> {
        let Some(mut file) = lock(&self.waiting).take() else { return Ok(()) };
        file.rewind()?;
        self.order.print(&mut file)
    }

    fn may_print(&self) -> bool {
        let turn = lock(&self.order.turn);
        turn.part == self.id.0 && (turn.is_settled || !self.hold)
    }

    /// In its turn: prints the rest, and lets the next part print.
    pub fn finish(self) -> Result<()> {
        self.print_waiting()?;
        *lock(&self.order.turn) = Turn { part: self.id.0 + 1, is_settled: false };
        Ok(())
    }
}

impl Write for StdoutPart {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.may_print() {
            self.print_waiting()?;
            self.order.write(bytes)?;
        } else {
            let mut waiting = lock(&self.waiting);
            let file = waiting.take().map_or_else(anonymous_file, Ok)?;
            let action = || format!("cannot keep output in {}", std::env::temp_dir().display());
            waiting.insert(file).write_all(bytes).context(action)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
