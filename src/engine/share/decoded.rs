//! The records of a piece that cannot be entered in the middle, such as a `.gz`, decoded once for several tasks.
//!
//! A thread of its own reads the piece, and keeps a little ahead of the furthest task. Tasks ask for records by
//! their numbers. A block lasts until all its records have been taken: in memory while the budget allows, and
//! otherwise in `$TMPDIR`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use bytes::Bytes;

use crate::engine::blocks::{BlockWriter, replay};
use crate::engine::plan::{Piece, Reading, Watched};
use crate::engine::shuffle::{Budget, Reservation};
use crate::format::record::RecordSink;
use crate::messages::error::{Context, Error, Result};
use crate::stage::StageEnv;
use crate::storage::anonymous_file;
use crate::sys::sync::{lock, no_thread};

/// So much is decoded beyond the furthest record that anybody has asked for.
const AHEAD: u64 = 512 << 10;
/// The whole length is estimated from this much, or from what there is after a while.
const SURVEY: u64 = 8 << 20;
const SURVEY_TIME: Duration = Duration::from_millis(40);
/// A file goes once all its blocks have.
const BYTES_PER_FILE: u64 = 64 << 20;
const TICK: Duration = Duration::from_millis(20);

/// Decoding stops when this is dropped.
pub struct Decoded(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    stored_length: u64,
    stored_read: AtomicU64,
}

#[derive(Default)]
struct State {
    /// By the numbers of their first records.
    blocks: BTreeMap<u64, Block>,
    /// The numbers of the records that have been decoded, and their bytes.
    records: Range<u64>,
    bytes: u64,
    /// The decoder goes on until it has this record, and this many bytes.
    wanted_record: u64,
    wanted_bytes: u64,
    ended: Option<Result<()>>,
    is_abandoned: bool,
}

struct Block {
    content: Content,
    count: u64,
    untaken: u64,
    /// Its place among the decoded bytes.
    bytes: Range<u64>,
    /// The stored bytes that it was made from.
    stored: u64,
    _reservation: Option<Reservation>,
}

#[derive(Clone)]
enum Content {
    Memory(Bytes),
    Disk(Arc<File>, u64),
}

/// What one call of [`Decoded::read`] has passed on.
pub struct Taken {
    pub records: u64,
    pub bytes: u64,
    pub stored: u64,
}

/// How many records there are, or seem to be, and their mean length.
pub struct Estimate {
    pub end: u64,
    pub bytes_per_record: f64,
    pub is_certain: bool,
}

impl Decoded {
    pub fn start(reading: &Reading, budget: &Arc<Budget>, piece: &Piece) -> Result<Arc<Self>> {
        let first = piece.records.start;
        let state = State { records: first..first, wanted_record: first, ..State::default() };
        let shared = Arc::new(Shared {
            state: state.into(),
            changed: Condvar::new(),
            stored_length: piece.length(),
            stored_read: 0.into(),
        });
        let mut decoder = Decoder { shared: shared.clone(), budget: budget.clone(), file: None, stored: 0 };
        let (reading, piece) = (reading.clone(), piece.clone());
        let decode = move || {
            let ended = decoder.run(&reading, &piece);
            decoder.shared.change(|state| state.ended = Some(ended));
        };
        thread::Builder::new().spawn(decode).map_err(no_thread)?;
        Ok(Self(shared).into())
    }

    /// Waits until the record `number` has been decoded. False if there is none.
    pub fn has(&self, number: u64, env: &StageEnv<'_>) -> Result<bool> {
        let mut state = lock(&self.0.state);
        state.wanted_record = state.wanted_record.max(number);
        while state.records.end <= number {
            if let Some(ended) = &state.ended {
                return ended.clone().map(|()| false);
            }
            self.0.changed.notify_all();
            env.progress(0)?;
            state = self.0.wait(state);
        }
        Ok(true)
    }

    /// Passes on about `bytes` from the start of the `wanted` records, and at least one if there is any.
    pub fn read(
        &self,
        wanted: Range<u64>,
        bytes: u64,
        env: &StageEnv<'_>,
        sink: &mut dyn RecordSink,
    ) -> Result<Option<Taken>> {
        if wanted.is_empty() || !self.has(wanted.start, env)? {
            return Ok(None);
        }
        let mut state = lock(&self.0.state);
        let holder = state.blocks.range_mut(..=wanted.start).next_back();
        let (&first, block) =
            holder.ok_or_else(|| Error::Failed("decoded records were asked for twice".into()))?;
        let (content, place, within) = (block.content.clone(), block.bytes.clone(), wanted.start - first);
        let length = place.end - place.start;
        let records = (bytes.saturating_mul(block.count) / length)
            .clamp(1, (block.count - within).min(wanted.end - wanted.start));
        let share = |whole: u64| whole * (within + records) / block.count - whole * within / block.count;
        let taken = Taken { records, bytes: share(length), stored: share(block.stored) };
        block.untaken -= records;
        if block.untaken == 0 {
            state.blocks.remove(&first);
        }
        if place.end + AHEAD > state.wanted_bytes {
            state.wanted_bytes = place.end + AHEAD;
            self.0.changed.notify_all();
        }
        drop(state);
        let block = match content {
            Content::Memory(block) => block,
            Content::Disk(file, offset) => {
                let mut block = vec![0; length as usize];
                file.read_exact_at(&mut block, offset)
                    .context(|| "cannot read decoded records back".into())?;
                block.into()
            }
        };
        replay(&block, within..within + records, sink)?;
        Ok(Some(taken))
    }

    /// Decodes ahead for a moment, so that the estimate is worth something.
    pub fn survey(&self) {
        self.0.change(|state| state.wanted_bytes = state.wanted_bytes.max(SURVEY));
        let (began, mut state) = (Instant::now(), lock(&self.0.state));
        while state.ended.is_none() && state.bytes < SURVEY && began.elapsed() < SURVEY_TIME {
            state = self.0.wait(state);
        }
    }

    pub fn estimate(&self) -> Estimate {
        let state = lock(&self.0.state);
        let (Range { start, end }, is_certain) = (state.records.clone(), state.ended.is_some());
        let growth = self.0.stored_length as f64 / self.0.stored_read.load(Relaxed).max(1) as f64;
        // Until the end has been seen, there may always be a little more.
        let likely_end = ((end as f64 * growth) as u64).max(end + 1);
        let bytes_per_record = (state.bytes as f64 / (end - start).max(1) as f64).max(1.0);
        Estimate { end: if is_certain { end } else { likely_end }, bytes_per_record, is_certain }
    }
}

impl Drop for Decoded {
    fn drop(&mut self) {
        self.0.change(|state| state.is_abandoned = true);
    }
}

impl fmt::Debug for Decoded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Decoded")
    }
}

impl Shared {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        self.changed.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0
    }
}

struct Decoder {
    shared: Arc<Shared>,
    budget: Arc<Budget>,
    /// Where blocks go that find no memory, and its length.
    file: Option<(Arc<File>, u64)>,
    /// The stored bytes that the blocks so far account for.
    stored: u64,
}

impl Decoder {
    fn run(&mut self, reading: &Reading, piece: &Piece) -> Result<()> {
        let (source, shared) =
            (reading.about(&piece.file, || reading.open(&piece.file))?, self.shared.clone());
        let budget = self.budget.clone();
        let mut blocks = BlockWriter::new(|count, parts| Ok(self.add(count, parts.concat())?));
        let count = |bytes| {
            shared.stored_read.fetch_add(bytes, Relaxed);
            Ok(())
        };
        reading.read(
            piece,
            &Watched { source: &*source, on_read: &count, on_long_record: &|_| Ok(()), budget: &budget },
            &mut blocks,
        )?;
        blocks.end_block()?;
        reading.about(&piece.file, || source.check_unchanged())
    }

    fn add(&mut self, count: u64, block: Vec<u8>) -> Result<()> {
        let mut state = lock(&self.shared.state);
        while state.records.end > state.wanted_record
            && state.bytes >= state.wanted_bytes
            && !state.is_abandoned
        {
            state = self.shared.wait(state);
        }
        if state.is_abandoned {
            return Err(Error::Cancelled);
        }
        // A few blocks are part of any task's buffers.
        let is_few = state.blocks.len() < 4;
        drop(state);
        let length = block.len() as u64;
        let reservation = if is_few { None } else { self.budget.try_reserve(block.len()) };
        let content =
            if is_few || reservation.is_some() { Content::Memory(block.into()) } else { self.spill(&block)? };
        let read = self.shared.stored_read.load(Relaxed).min(self.shared.stored_length);
        let stored = read - std::mem::replace(&mut self.stored, read);
        self.shared.change(|state| {
            let bytes = state.bytes..state.bytes + length;
            let block = Block { content, count, untaken: count, bytes, stored, _reservation: reservation };
            state.blocks.insert(state.records.end, block);
            state.records.end += count;
            state.bytes += length;
        });
        Ok(())
    }

    fn spill(&mut self, block: &[u8]) -> Result<Content> {
        let (file, offset) = match self.file.take() {
            Some((file, length)) if length < BYTES_PER_FILE => (file, length),
            _ => (anonymous_file()?.into(), 0),
        };
        (&*file)
            .write_all(block)
            .context(|| format!("cannot keep decoded input in {}", std::env::temp_dir().display()))?;
        self.file = Some((file.clone(), offset + block.len() as u64));
        Ok(Content::Disk(file, offset))
    }
}
