//! The write end of a pipeline's stdin.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;

use nix::poll::{PollFd, PollFlags, poll};

use super::conduit::{Conduit, TICK_MILLIS};
use super::encoder::Outlet;
use super::env::StageEnv;
use super::pace::Pace;
use crate::messages::error::Error;
use crate::sys;

pub struct StageStdin<'a> {
    pipe: PipeWriter,
    conduit: &'a Conduit,
    env: &'a StageEnv<'a>,
    /// Called before any wait, since the stage may in turn be waiting for its output to be read.
    start_collector: &'a mut dyn FnMut() -> io::Result<()>,
    /// None until there has been a wait.
    pace: Option<Pace>,
}

impl<'a> StageStdin<'a> {
    pub fn new(
        pipe: PipeWriter,
        conduit: &'a Conduit,
        env: &'a StageEnv<'a>,
        start_collector: &'a mut dyn FnMut() -> io::Result<()>,
    ) -> Self {
        Self { pipe, conduit, env, start_collector, pace: None }
    }

    fn wait_for_room(&mut self) -> io::Result<()> {
        match &mut self.pace {
            Some(pace) => pace.rest(&self.pipe),
            None => self.expect_waits()?,
        }
        let _ = poll(&mut [PollFd::new(self.pipe.as_fd(), PollFlags::POLLOUT)], TICK_MILLIS);
        Ok(())
    }
}

impl Outlet for StageStdin<'_> {
    fn send(&mut self, mut bytes: &[u8], mut origin: Option<(&File, u64)>) -> io::Result<()> {
        self.conduit.offered.fetch_add(bytes.len() as u64, Relaxed);
        self.env.note_offer();
        while !bytes.is_empty() && !self.conduit.is_closed() {
            let sent = match origin {
                Some((file, offset)) => sys::splice(file, offset, bytes.len(), &self.pipe),
                None => self.pipe.write(bytes),
            };
            match sent {
                Ok(count) if count > 0 => {
                    bytes = &bytes[count..];
                    origin = origin.map(|(file, offset)| (file, offset + count as u64));
                    self.conduit.written.fetch_add(count as u64, Relaxed);
                    self.env.note_activity();
                    self.pace.iter_mut().for_each(|pace| pace.moved(count));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => self.wait_for_room()?,
                // Not every file can be spliced.
                _ if origin.is_some() => origin = None,
                other => drop(other?),
            }
        }
        if self.conduit.has_failed() { Err(Error::Cancelled.into()) } else { Ok(()) }
    }

    fn expect_waits(&mut self) -> io::Result<()> {
        self.pace.get_or_insert_with(|| Pace::new(&self.pipe, self.env.pipe_size));
        (self.start_collector)()
    }
}
