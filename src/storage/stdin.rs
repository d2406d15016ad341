//! The job's standard input, as a file that can be read at any offset.
//!
//! A pipe is copied to a temporary file as far as somebody has asked for it. Its splits are then the
//! same as a file's, cost no memory, and can be read again by a retry.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, poll};
use tokio_util::sync::CancellationToken;

use super::local_file::{FileState, LocalFile};
use super::scratch::anonymous_file;
use crate::format::source::Source;
use crate::messages::error::{Context, Error, Result};
use crate::sys;
use crate::sys::sync::lock;

const PIECE: usize = 256 << 10;

pub struct Stdin {
    file: File,
    filled: AtomicU64,
    /// None once it has ended.
    pipe: Mutex<Option<(File, Vec<u8>)>>,
    /// Set if stdin is a file, which somebody may change.
    redirected: Option<LocalFile>,
    cancel: CancellationToken,
}

impl Stdin {
    pub fn open(cancel: CancellationToken) -> Result<Self> {
        let mut input =
            File::from(io::stdin().as_fd().try_clone_to_owned().context(|| "cannot read stdin".into())?);
        let metadata = input.metadata()?;
        // Files under /proc claim to be empty.
        if metadata.is_file() && metadata.len() > 0 && input.stream_position()? == 0 {
            input.seek(io::SeekFrom::End(0))?;
            let state = FileState::of(&input)?;
            let (filled, redirected) =
                (state.length().into(), Some(LocalFile::new(input.try_clone()?, state)?));
            return Ok(Self { file: input, filled, pipe: None.into(), redirected, cancel });
        }
        Ok(Self::copying(input, anonymous_file()?, cancel))
    }

    /// Any pipe, kept in `copy`.
    pub fn copying(pipe: File, copy: File, cancel: CancellationToken) -> Self {
        sys::grow_pipe(&pipe, 4 * PIECE);
        let pipe = Some((pipe, vec![0; PIECE])).into();
        Self { file: copy, filled: 0.into(), pipe, redirected: None, cancel }
    }

    /// Known beforehand only for a redirected file.
    pub fn length(&self) -> Option<u64> {
        self.redirected.is_some().then(|| self.filled.load(Ordering::Acquire))
    }

    /// Waits until `wanted` bytes have arrived or the input has ended. Returns how many there are.
    pub fn fill_to(&self, wanted: u64) -> Result<u64> {
        self.fill_until(wanted, None)
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.pipe).is_none()
    }

    /// As [`Self::fill_to`], but waits no longer than the deadline.
    pub fn fill_until(&self, wanted: u64, deadline: Option<Instant>) -> Result<u64> {
        let filled = || self.filled.load(Ordering::Acquire);
        while filled() < wanted && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            // The lock is given up after each piece, so that a reader who needs little is not kept waiting.
            let mut pipe = lock(&self.pipe);
            let Some((input, buffer)) = pipe.as_mut().filter(|_| filled() < wanted) else { break };
            if self.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            if poll(&mut [PollFd::new(input.as_fd(), PollFlags::POLLIN)], 50u8).is_ok_and(|ready| ready > 0) {
                match input.read(buffer).context(|| "cannot read stdin".into())? {
                    0 => *pipe = None,
                    count => {
                        let action = || format!("cannot keep stdin in {}", std::env::temp_dir().display());
                        (&self.file).write_all(&buffer[..count]).context(action)?;
                        self.filled.fetch_add(count as u64, Ordering::Release);
                    }
                }
            }
        }
        Ok(filled())
    }

    /// Frees the disk space of a range that will not be read again.
    pub fn release(&self, range: Range<u64>) {
        if self.redirected.is_none() && !range.is_empty() {
            sys::punch_hole(&self.file, range);
        }
    }
}

impl Source for Stdin {
    fn length(&self) -> io::Result<u64> {
        Ok(self.fill_to(u64::MAX)?)
    }

    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        match &self.redirected {
            Some(file) => file.open(wanted),
            None => Ok(Box::new(StdinAt { stdin: self, offset: wanted.start })),
        }
    }

    fn check_unchanged(&self) -> io::Result<()> {
        self.redirected.as_ref().map_or(Ok(()), Source::check_unchanged)
    }

    fn file(&self) -> Option<&File> {
        Some(&self.file)
    }
}

struct StdinAt<'a> {
    stdin: &'a Stdin,
    offset: u64,
}

impl Read for StdinAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.stdin.fill_to(self.offset + 1)?.saturating_sub(self.offset);
        let length = available.min(buffer.len() as u64) as usize;
        self.stdin
            .file
            .read_at(&mut buffer[..length], self.offset)
            .inspect(|count| self.offset += *count as u64)
    }
}
