//! Two wrappers around an input's bytes.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use crate::engine::shuffle::Budget;
use crate::format::source::Source;
use crate::messages::error::Result;
use crate::sys::sync::lock;

/// The memory that a thread needs to unpack with.
const FOR_A_THREAD: usize = 8 << 20;

/// Tells of the stored bytes that are read, and of the long records that are about to be held.
pub struct Watched<'a> {
    pub source: &'a dyn Source,
    pub on_read: &'a (dyn Fn(u64) -> Result<()> + Sync),
    pub on_long_record: &'a (dyn Fn(usize) -> Result<()> + Sync),
    /// Whose idle workers the reader may borrow.
    pub budget: &'a Budget,
}

impl Source for Watched<'_> {
    fn length(&self) -> io::Result<u64> {
        self.source.length()
    }

    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(WatchedReader { stream: self.source.open(wanted)?, watched: self }))
    }

    fn file(&self) -> Option<&File> {
        self.source.file()
    }

    fn spare_threads(&self) -> usize {
        // Each lends its share of the memory too.
        self.budget.idle_workers() * self.budget.share().min(FOR_A_THREAD) / FOR_A_THREAD
    }

    fn make_room(&self, bytes: usize) -> io::Result<()> {
        Ok((self.on_long_record)(bytes)?)
    }
}

struct WatchedReader<'a> {
    stream: Box<dyn Read + Send + 'a>,
    watched: &'a Watched<'a>,
}

impl Read for WatchedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        (self.watched.on_read)(count as u64)?;
        Ok(count)
    }
}

/// Serves many small ranges, each starting no earlier than the last, from one stream of a remote file.
pub struct OneStream<'a>(Mutex<Held<'a>>);

struct Held<'a> {
    stream: Box<dyn Read + Send + 'a>,
    /// What has been read of it since the start of the last range, and that start.
    bytes: Vec<u8>,
    start: u64,
}

impl<'a> OneStream<'a> {
    pub fn new(source: &'a dyn Source, range: Range<u64>) -> io::Result<Self> {
        Ok(Self(Held { start: range.start, stream: source.open(range)?, bytes: Vec::new() }.into()))
    }
}

impl Source for OneStream<'_> {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        let held = &mut *lock(&self.0);
        let passed = wanted.start.checked_sub(held.start).ok_or(io::ErrorKind::InvalidInput)?;
        let unread = passed.saturating_sub(held.bytes.len() as u64);
        io::copy(&mut (&mut held.stream).take(unread), &mut io::sink())?;
        held.bytes.drain(..(passed - unread) as usize);
        held.start = wanted.start;
        Ok(Box::new(OneStreamReader { held: &self.0, at: 0 }))
    }
}

struct OneStreamReader<'a, 'h> {
    held: &'a Mutex<Held<'h>>,
    at: usize,
}

impl Read for OneStreamReader<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let held = &mut *lock(self.held);
        let count = if self.at < held.bytes.len() {
            (&held.bytes[self.at..]).read(buffer)?
        } else {
            held.stream.read(buffer).inspect(|count| held.bytes.extend_from_slice(&buffer[..*count]))?
        };
        self.at += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stream_gives_overlapping_and_distant_ranges() {
        let file: Vec<u8> = (0..=255).collect();
        let stream = OneStream::new(&file, 10..200).unwrap();
        for start in [10, 12, 12, 100] {
            let mut got = [0; 8];
            stream.open(start..start + 1).unwrap().read_exact(&mut got).unwrap();
            assert_eq!(got, file[start as usize..][..8]);
        }
    }
}
