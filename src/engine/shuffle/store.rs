//! Writing runs, to memory or to disk.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::buffer::SortBuffer;
use super::held::HeldWriter;
use super::layout::{LONG_HEADER, Lengths, Record};
use super::packed::{BlockPacker, BlockStart, Packing};
use super::run::{Indexing, Run, RunIndexer};
use super::segment::{Marks, RunStorage, Segment};
use super::spill_costs::SpillCosts;
use crate::format::record::RecordSink;
use crate::messages::error::{Context, Result};
use crate::storage::{anonymous_file, create_private};
use crate::sys;
use crate::sys::sync::lock;

const WRITE_BUFFER: usize = 256 << 10;
const CACHED_RUN: usize = 8 << 20;
/// A compressed run needs more memory to merge, which must not cause another pass.
const LEAST_SHARE_TO_PACK: usize = 12 << 20;
const MARK_SPACING: u64 = 8 << 10;

/// Where the runs of one job go in this process. Runs share a few files, so that merging thousands needs few descriptors.
pub struct RunStore {
    budget: Arc<Budget>,
    /// Runs go to disk once so many bytes have been stored, even if the budget has more.
    most_in_memory: usize,
    /// How those on disk are compressed.
    packing: Option<Packing>,
    indexing: Indexing,
    idle: Mutex<Vec<Spool>>,
    stored_bytes: AtomicUsize,
    costs: Mutex<SpillCosts>,
}

impl RunStore {
    pub fn new(budget: Arc<Budget>, packing: Option<Packing>, indexing: Indexing) -> Self {
        let (idle, stored_bytes, costs) = Default::default();
        Self { budget, most_in_memory: usize::MAX, packing, indexing, idle, stored_bytes, costs }
    }

    pub fn holding(self, most_in_memory: usize) -> Self {
        Self { most_in_memory, ..self }
    }

    /// Starts afresh. Each file goes with the last run that is in it.
    pub fn reset(&self) {
        lock(&self.idle).clear();
        self.stored_bytes.store(0, Relaxed);
    }

    /// The smallest run worth making. It grows with the job, so that the merge widens ever more slowly.
    pub fn smallest_wanted(&self) -> usize {
        (self.stored_bytes.load(Relaxed) / 64).max(CACHED_RUN)
    }

    /// Copies out a buffer that has been sorted.
    pub fn store(&self, buffer: &SortBuffer) -> Result<Run> {
        let size = buffer.stored_size();
        let earlier = self.stored_bytes.fetch_add(size, Relaxed);
        if earlier + size <= self.most_in_memory
            && let Some(reservation) = self.budget.try_reserve(size)
        {
            let mut held = HeldWriter::new(size, buffer.longest_record(), earlier);
            let run = self.lay_out(buffer, 0, |record| {
                held.append(record);
                Ok(())
            })?;
            return Ok(Run { place: RunStorage::Memory(held.finish(reservation)), ..run });
        }
        let mut spool = self.spool_for(buffer)?;
        let run = self.lay_out(buffer, spool.written, |record| spool.append(record))?;
        let Segment { place, blocks, .. } = spool.take_segment()?;
        let (bytes, took) = std::mem::take(&mut spool.writes);
        lock(&self.costs).add_write(bytes, took);
        lock(&self.idle).push(spool);
        Ok(Run { place, blocks, ..run })
    }

    fn spool_for(&self, buffer: &SortBuffer) -> Result<Spool> {
        let costs = *lock(&self.costs);
        let pays = || self.budget.share() >= LEAST_SHARE_TO_PACK && costs.packing_pays(buffer);
        let packing = self.packing.or_else(|| pays().then_some(Packing::Lz4));
        let idle =
            lock(&self.idle).extract_if(.., |spool| spool.packer.is_some() == packing.is_some()).next();
        idle.map_or_else(|| Spool::packed(packing), Ok)
    }

    #[inline(always)]
    fn lay_out(
        &self,
        buffer: &SortBuffer,
        start: u64,
        mut write: impl FnMut(Record<'_>) -> Result<()>,
    ) -> Result<Run> {
        let weight = if self.indexing.has_signposts { buffer.records().map(Record::weight).sum() } else { 0 };
        let mut indexer = RunIndexer::new(self.indexing, MARK_SPACING, start, weight);
        for (partition, sorted) in buffer.partitions() {
            indexer.start_partition(partition);
            for record in sorted {
                indexer.add(record);
                write(record)?;
            }
        }
        Ok(indexer.finish())
    }
}

/// A file to which records are appended, in the layout of a run.
pub struct Spool {
    file: Arc<File>,
    /// Empty if it has no name.
    path: PathBuf,
    buffer: Vec<u8>,
    packer: Option<BlockPacker>,
    /// Both count plain bytes, with those that are still in the buffer.
    written: u64,
    taken: u64,
    longest_record: usize,
    /// The bytes that went to the file, and the time that took.
    writes: (u64, Duration),
}

impl Spool {
    pub fn new() -> Result<Self> {
        Self::packed(None)
    }

    pub(super) fn packed(packing: Option<Packing>) -> Result<Self> {
        Self::of(anonymous_file()?, PathBuf::new(), packing)
    }

    pub(super) fn named(folder: &Path, packing: Option<Packing>) -> Result<Self> {
        let path = folder.join(format!("runs-{:016x}", sys::random()));
        let file = create_private(&path).context(|| format!("cannot make {}", path.display()))?;
        Self::of(file, path, packing)
    }

    fn of(file: File, path: PathBuf, packing: Option<Packing>) -> Result<Self> {
        let packer = packing.map(BlockPacker::new).transpose()?;
        Ok(Self {
            file: file.into(),
            path,
            buffer: Vec::new(),
            packer,
            written: 0,
            taken: 0,
            longest_record: 0,
            writes: Default::default(),
        })
    }

    pub(super) fn named_file(&self) -> (&Path, &Arc<File>) {
        (&self.path, &self.file)
    }

    pub(super) fn failure(&self) -> String {
        if !self.path.as_os_str().is_empty() {
            return format!("cannot write sorted records to {}", self.path.display());
        }
        format!(
            "cannot spill to {} (set TMPDIR to a larger disk, or raise -memory)",
            std::env::temp_dir().display()
        )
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
            self.empty_buffer()?;
            if bytes.len() > WRITE_BUFFER {
                return self.pass_on(bytes).context(|| self.failure());
            }
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// Writes plain bytes, by way of the packer if there is one.
    fn pass_on(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut write = |bytes: &[u8]| {
            let began = Instant::now();
            self.file.write_all(bytes)?;
            self.writes = (self.writes.0 + bytes.len() as u64, self.writes.1 + began.elapsed());
            Ok(())
        };
        let Some(packer) = &mut self.packer else { return write(bytes) };
        for piece in bytes.chunks(WRITE_BUFFER) {
            packer.add(piece)?;
            if packer.stored.len() >= WRITE_BUFFER {
                write(&packer.stored)?;
                packer.stored.clear();
            }
        }
        Ok(())
    }

    fn empty_buffer(&mut self) -> Result<()> {
        let buffer = std::mem::take(&mut self.buffer);
        self.pass_on(&buffer).context(|| self.failure())?;
        self.buffer = buffer;
        self.buffer.clear();
        Ok(())
    }

    /// Returns where the next record will be, which can be read without any before it.
    pub(super) fn end_block(&mut self) -> Result<BlockStart> {
        if self.packer.is_some() {
            self.empty_buffer()?;
        }
        let unpacked = BlockStart { plain: self.written, stored: self.written };
        Ok(self.packer.as_ref().map_or(unpacked, |packer| packer.next))
    }

    /// Adds bytes that are no records, between two segments. Returns where they are stored.
    pub(super) fn append_unpacked(&mut self, bytes: &[u8]) -> Result<Range<u64>> {
        let (start, length) = (self.end_block()?.stored, bytes.len() as u64);
        self.file.write_all(bytes).context(|| self.failure())?;
        match &mut self.packer {
            Some(packer) => packer.next.stored += length,
            None => self.written += length,
        }
        self.taken = self.written;
        Ok(start..start + length)
    }

    /// The records appended since the last call.
    pub fn take_segment(&mut self) -> Result<Segment> {
        self.empty_buffer()?;
        let unwritten = self.packer.as_mut().map(|packer| std::mem::take(&mut packer.stored));
        self.file.write_all(&unwritten.unwrap_or_default()).context(|| self.failure())?;
        let range = std::mem::replace(&mut self.taken, self.written)..self.written;
        Ok(Segment {
            place: RunStorage::Scratch(self.file.clone()),
            blocks: self.packer.as_mut().map(BlockPacker::take_blocks),
            range,
            longest_record: std::mem::take(&mut self.longest_record),
            marks: Marks::default(),
            is_last_reading: false,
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
