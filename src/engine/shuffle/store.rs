//! Writing runs, to memory or to disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::budget::{Budget, Reservation};
use super::buffer::SortBuffer;
use super::layout::{LONG_HEADER, Lengths, Record, copy_loosely};
use super::run::{Run, Signpost};
use super::sample::{LONGEST_BOUNDARY, SIGNPOSTS_PER_RUN};
use super::segment::{Marks, RunStorage, Segment};
use crate::format::record::RecordSink;
use crate::messages::error::{Context, Result};
use crate::storage::{anonymous_file, create_private};
use crate::sys;
use crate::sys::sync::lock;

const WRITE_BUFFER: usize = 256 << 10;
const CACHED_RUN: usize = 8 << 20;
const MARK_SPACING: u64 = 8 << 10;

/// What is noted about a run as it is written, to find keys in it later.
#[derive(Clone, Copy)]
pub struct Indexing {
    pub has_marks: bool,
    pub has_signposts: bool,
}

/// Where the runs of one job go in this process. Runs share a few files, so that merging thousands needs few descriptors.
pub struct RunStore {
    budget: Arc<Budget>,
    /// If set, every run goes to a named file in this folder, for other hosts to read.
    shared: Option<PathBuf>,
    indexing: Indexing,
    idle: Mutex<Vec<Spool>>,
    stored_bytes: AtomicUsize,
}

/// A run's bytes, charged to the budget while any segment of it is in use.
struct Retained {
    bytes: Vec<u8>,
    _reservation: Reservation,
}

impl AsRef<[u8]> for Retained {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl RunStore {
    pub fn new(budget: Arc<Budget>, shared: Option<PathBuf>, indexing: Indexing) -> Self {
        Self { budget, shared, indexing, idle: Mutex::default(), stored_bytes: 0.into() }
    }

    /// The smallest run worth making. It grows with the job, so that the merge widens ever more slowly.
    pub fn smallest_wanted(&self) -> usize {
        if self.shared.is_some() {
            usize::MAX
        } else {
            (self.stored_bytes.load(Relaxed) / 64).max(CACHED_RUN)
        }
    }

    /// Copies out a buffer that has been sorted.
    pub fn store(&self, buffer: &SortBuffer) -> Result<Run> {
        let size = buffer.stored_size();
        self.stored_bytes.fetch_add(size, Relaxed);
        if self.shared.is_none()
            && let Some(reservation) = self.budget.try_reserve(size)
        {
            let (mut bytes, start) = sys::resident_buffer(size);
            let mut run = self.lay_out(buffer, start as u64, |record, at| {
                copy_loosely(record.bytes, &mut bytes[at as usize..], record.header.total());
                Ok(())
            })?;
            run.place = RunStorage::Memory(Bytes::from_owner(Retained { bytes, _reservation: reservation }));
            return Ok(run);
        }
        let idle = lock(&self.idle).pop();
        let mut spool =
            idle.map_or_else(|| self.shared.as_deref().map_or_else(Spool::new, Spool::named), Ok)?;
        let mut run = self.lay_out(buffer, spool.written, |record, _| spool.append(record))?;
        run.place = spool.take_segment()?.place;
        lock(&self.idle).push(spool);
        Ok(run)
    }

    /// Makes the shared files whole for other hosts, which NFS promises only once they are synced or closed.
    pub fn publish(&self) -> Result<()> {
        let idle = lock(&self.idle);
        idle.iter()
            .filter(|_| self.shared.is_some())
            .try_for_each(|spool| spool.file.sync_data().context(|| spool.failure()))
    }

    #[inline(always)]
    fn lay_out(
        &self,
        buffer: &SortBuffer,
        start: u64,
        mut write: impl FnMut(Record<'_>, u64) -> Result<()>,
    ) -> Result<Run> {
        let Indexing { has_marks, has_signposts } = self.indexing;
        let (mut starts, mut marks, mut signposts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut end, mut longest_record, mut records) = (start, 0, 0);
        let mut next_mark = if has_marks { start } else { u64::MAX };
        let whole_weight: u64 = if has_signposts { buffer.records().map(Record::weight).sum() } else { 0 };
        let (mut weight, mut next_signpost) = (0, 0);
        for (partition, sorted) in buffer.partitions() {
            starts.push((partition, end));
            for record in sorted {
                if end >= next_mark {
                    marks.push(end);
                    next_mark = end + MARK_SPACING;
                }
                if has_signposts {
                    let weight_before = weight;
                    weight += record.weight();
                    if weight > next_signpost {
                        // One byte more than a boundary has compares with it as the whole key would.
                        let key = record.order()[..record.order().len().min(LONGEST_BOUNDARY + 1)].into();
                        signposts.push(Signpost { offset: end, weight_before, key });
                        next_signpost = weight + whole_weight / SIGNPOSTS_PER_RUN;
                    }
                }
                write(record, end)?;
                end += record.header.total() as u64;
                longest_record = longest_record.max(record.header.total());
                records += record.count();
            }
        }
        let place = RunStorage::Memory(Bytes::new());
        Ok(Run { place, starts, end, marks: marks.into(), signposts, longest_record, records, weight })
    }
}

/// A file to which records are appended, in the layout of a run.
pub struct Spool {
    file: Arc<File>,
    path: Option<PathBuf>,
    buffer: Vec<u8>,
    /// Both count what is still in the buffer.
    written: u64,
    taken: u64,
    longest_record: usize,
}

impl Spool {
    pub fn new() -> Result<Self> {
        Ok(Self::of(anonymous_file()?, None))
    }

    fn named(folder: &Path) -> Result<Self> {
        let path = folder.join(format!("runs-{:016x}", fastrand::u64(..)));
        let file = create_private(&path).context(|| format!("cannot make {}", path.display()))?;
        Ok(Self::of(file, Some(path)))
    }

    fn of(file: File, path: Option<PathBuf>) -> Self {
        Self { file: file.into(), path, buffer: Vec::new(), written: 0, taken: 0, longest_record: 0 }
    }

    fn failure(&self) -> String {
        match &self.path {
            Some(path) => format!("cannot write sorted records to {}", path.display()),
            None => format!(
                "cannot spill to {} (set TMPDIR to a larger disk, or raise -memory)",
                std::env::temp_dir().display()
            ),
        }
    }

    #[inline(always)]
    pub(super) fn append(&mut self, record: Record<'_>) -> Result<()> {
        self.longest_record = self.longest_record.max(record.header.total());
        self.write(record.stored())
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len() as u64;
        if self.buffer.len() + bytes.len() > WRITE_BUFFER {
            self.flush()?;
            if bytes.len() > WRITE_BUFFER {
                return self.file.write_all(bytes).context(|| self.failure());
            }
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(&self.buffer).context(|| self.failure())?;
        self.buffer.clear();
        Ok(())
    }

    /// The records appended since the last call.
    pub fn take_segment(&mut self) -> Result<Segment> {
        self.flush()?;
        let place = self
            .path
            .clone()
            .map_or_else(|| RunStorage::Scratch(self.file.clone()), |path| RunStorage::Shared(path.into()));
        let range = std::mem::replace(&mut self.taken, self.written)..self.written;
        Ok(Segment {
            place,
            range,
            longest_record: std::mem::take(&mut self.longest_record),
            marks: Marks::default(),
        })
    }
}

impl RecordSink for Spool {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let lengths = Lengths { sort: 0, key: key.len() as u32, value: value.len() as u32 };
        let mut header = [0; LONG_HEADER];
        let size = lengths.write(&mut header);
        self.longest_record = self.longest_record.max(size + lengths.body());
        Ok([&header[..size], key, b"\t", value].into_iter().try_for_each(|part| self.write(part))?)
    }
}
