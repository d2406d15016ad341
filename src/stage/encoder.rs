//! From records to the bytes that a stage reads.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};

use super::chain::StageEnv;
use super::pace::Pace;
use super::pipeline::{Shared, TICK_MILLIS};
use crate::format::kind::{Kind, Schema};
use crate::format::lines::{Cut, Lines};
use crate::format::record::RecordSink;
use crate::job::Encoding;
use crate::messages::error::Error;
use crate::sys;

const FLUSH_AT: usize = 128 << 10;

/// The write end of a chain's stdin.
pub struct StageInput<'a> {
    /// None once the stage has stopped reading. The rest is then dropped, and its exit status decides.
    pipe: Option<PipeWriter>,
    shared: &'a Shared,
    stages: &'a StageEnv<'a>,
    /// Called when the pipe is full, since the stage may be waiting for its output to be read.
    before_waiting: &'a mut dyn FnMut(),
    /// None until the pipe has been full.
    pace: Option<Pace>,
}

impl<'a> StageInput<'a> {
    pub fn new(
        pipe: PipeWriter,
        shared: &'a Shared,
        stages: &'a StageEnv<'a>,
        before_waiting: &'a mut dyn FnMut(),
    ) -> Self {
        Self { pipe: Some(pipe), shared, stages, before_waiting, pace: None }
    }

    fn send(&mut self, mut bytes: &[u8], mut origin: Option<(&File, u64)>) -> io::Result<()> {
        while let Some(pipe) = self.pipe.as_mut().filter(|_| !bytes.is_empty()) {
            let sent = match origin {
                Some((file, offset)) => sys::splice(file, offset, bytes.len(), &*pipe),
                None => pipe.write(bytes),
            };
            match sent.map_err(|error| (error.kind(), error)) {
                Ok(count) if count > 0 => {
                    bytes = &bytes[count..];
                    origin = origin.map(|(file, offset)| (file, offset + count as u64));
                    self.stages.note_activity();
                    self.pace.iter_mut().for_each(|pace| pace.moved(count));
                }
                Err((io::ErrorKind::WouldBlock, _)) if !self.shared.has_ended() => {
                    (self.before_waiting)();
                    match &mut self.pace {
                        Some(pace) => pace.rest(&*pipe),
                        None => self.pace = Some(Pace::new(&*pipe, self.stages.pipe_size)),
                    }
                    let _ = poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLOUT)], TICK_MILLIS);
                }
                Err((io::ErrorKind::WouldBlock | io::ErrorKind::BrokenPipe, _)) => {
                    (self.before_waiting)();
                    self.pipe = None;
                }
                // Not every file can be spliced.
                _ if origin.is_some() => origin = None,
                other => other.map(drop).map_err(|(_, error)| error)?,
            }
        }
        if self.shared.has_failed() { Err(Error::Cancelled.into()) } else { Ok(()) }
    }
}

pub struct Encoder<'a> {
    input: StageInput<'a>,
    encoding: &'a Encoding,
    schema: Schema,
    buffer: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(input: StageInput<'a>, encoding: &'a Encoding, schema: Schema) -> Self {
        Self { input, encoding, schema, buffer: Vec::new(), scratch: Vec::new() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.input.send(&self.buffer, None)?;
        self.buffer.clear();
        self.buffer.shrink_to(4 * FLUSH_AT);
        Ok(())
    }

    #[inline(always)]
    fn text(&mut self, kind: Kind, held: &[u8]) -> io::Result<()> {
        match kind {
            Kind::Text if held.len() > FLUSH_AT => self.flush().and_then(|()| self.input.send(held, None))?,
            Kind::Text => self.buffer.extend_from_slice(held),
            _ => self.buffer.extend_from_slice(kind.for_text_stage(held, &mut self.scratch)?),
        }
        Ok(())
    }

    #[inline(always)]
    fn encode(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        match self.encoding {
            Encoding::Pairs(separator) => {
                self.text(self.schema.key, key)?;
                match separator[..] {
                    [byte] => self.buffer.push(byte),
                    _ => self.buffer.extend_from_slice(separator),
                }
                self.text(self.schema.value, value)?;
            }
            Encoding::Values => self.text(self.schema.value, value)?,
            Encoding::Keys => self.text(self.schema.key, key)?,
            Encoding::Binary(binary) => return binary.encode(self.schema, key, value, &mut self.buffer),
        }
        self.buffer.push(b'\n');
        Ok(())
    }
}

impl RecordSink for Encoder<'_> {
    #[inline]
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.encode(key, value)?;
        if self.buffer.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    fn repeated(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        if !(2..=256).contains(&times) || key.len() + value.len() > 256 {
            return (0..times).try_for_each(|_| self.record(key, value));
        }
        let start = self.buffer.len();
        self.encode(key, value)?;
        let end = start + (self.buffer.len() - start) * times as usize;
        while self.buffer.len() < end {
            let length = (self.buffer.len() - start).min(end - self.buffer.len());
            self.buffer.extend_from_within(start..start + length);
        }
        if self.buffer.len() >= FLUSH_AT { self.flush() } else { Ok(()) }
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        let is_verbatim = match (self.encoding, lines.cut) {
            (Encoding::Values, Cut::Offsets(_)) | (Encoding::Keys, Cut::WholeKey) => true,
            (Encoding::Pairs(separator), _) => lines.already_joined_by(separator),
            _ => false,
        };
        if !is_verbatim {
            return lines.try_for_each(|key, value| self.record(key, value));
        }
        self.flush()?;
        // Splicing a few pages costs more than copying them.
        self.input.send(lines.bytes, lines.origin.filter(|_| lines.bytes.len() >= 32 << 10))
    }
}
