//! From full sort buffers to runs: sorting, combining and storing, beside the mapper if a core is free.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{Scope, ScopedJoinHandle};

use super::{combine, partition_program};
use crate::engine::commit::PartSink;
use crate::engine::shuffle::{BufferSize, Flush, Keying, Run, SortBuffer, Sorter};
use crate::engine::task::Task;
use crate::format::kind::{Kind, Schema};
use crate::job::Partitioner;
use crate::messages::error::Result;
use crate::stage::StageEnv;
use crate::sys::sync::{join, spawn};

/// Sorts what `produce` gives to its sink, by way of the partitioner program if there is one.
pub fn sort_into(
    task: &Task<'_>,
    env: &StageEnv<'_>,
    sorter: &mut Sorter<'_>,
    produce: impl FnOnce(PartSink<'_>) -> Result<u64>,
) -> Result<u64> {
    match &task.job.settings.partitioner {
        Partitioner::Program(chain) => partition_program::run(task, env, chain, sorter, produce),
        _ => produce(sorter),
    }
}

pub struct RunMaker<'a> {
    task: &'a Task<'a>,
    env: &'a StageEnv<'a>,
    schema: Schema,
    keying: Keying<'a>,
    saw_value: AtomicBool,
    first_key: OnceLock<Vec<u8>>,
}

impl<'a> RunMaker<'a> {
    pub fn new(task: &'a Task<'a>, env: &'a StageEnv<'a>) -> Self {
        let (settings, schema) = (&task.job.settings, task.job.map_output_schema());
        let keying = Keying::new(settings, schema.key);
        Self { task, env, schema, keying, saw_value: false.into(), first_key: OnceLock::new() }
    }

    fn buffer_size(&self) -> BufferSize {
        let (job, combines) = (self.task.job, self.task.job.settings.combine.is_some());
        let most = job.budget.sort_buffer(combines);
        // The less often a combiner starts, the more it does.
        BufferSize { most, uncounted: if combines { most } else { most.min(job.runs.smallest_wanted()) } }
    }

    pub fn sorter<'s>(&'s self, flush: Flush<'s>) -> Sorter<'s> {
        Sorter::new(self.keying, self.buffer_size(), flush)
    }

    pub fn pending<'scope, 'env>(&'scope self, scope: &'scope Scope<'scope, 'env>) -> Pending<'scope, 'env> {
        Pending { maker: self, scope, working: VecDeque::new(), runs: Vec::new() }
    }

    /// The first key, if no record had a value.
    pub fn bare_key(&self) -> Option<Vec<u8>> {
        self.first_key.get().filter(|_| !self.saw_value.load(Relaxed)).cloned()
    }

    /// Makes runs of the mapper's records, and empties the buffer.
    fn make(&self, buffer: &mut SortBuffer) -> Result<Vec<Run>> {
        let (mut bytes, mut value_bytes) = (0, 0);
        for record in buffer.records() {
            let (key, value) = record.lengths();
            bytes += record.count()
                * (serialised_size(self.schema.key, key) + serialised_size(self.schema.value, value));
            value_bytes |= value;
        }
        self.task.count("Map output bytes", bytes);
        self.saw_value.fetch_or(value_bytes > 0, Relaxed);
        if let Some(first) = buffer.records().next() {
            self.first_key.get_or_init(|| first.key().iter().copied().take(80).collect());
        }
        self.combine_and_store(buffer, self.task.job.settings.variation.combiner_rounds.unwrap_or(1))
    }

    /// The combiner sees all partitions in one go, so it starts once per buffer however many reducers there
    /// are. What it prints is partitioned and sorted again, so it may even change keys.
    fn combine_and_store(&self, buffer: &mut SortBuffer, rounds: u32) -> Result<Vec<Run>> {
        let job = self.task.job;
        let mut runs = Vec::new();
        if buffer.is_empty() {
            return Ok(runs);
        }
        self.env.check_cancelled()?;
        buffer.sort();
        match job.settings.combine.as_ref().filter(|_| rounds > 0) {
            None => {
                let run = job.runs.store(buffer)?;
                self.task.count("Spilled Records", if run.is_in_memory() { 0 } else { run.records });
                runs.push(run);
            }
            Some(chain) => {
                let mut flush = |full: &mut SortBuffer| {
                    self.combine_and_store(full, rounds - 1).map(|more| runs.extend(more))
                };
                let mut sorter = self.sorter(&mut flush);
                sort_into(self.task, self.env, &mut sorter, |sink| {
                    combine::run(self.task, self.env, chain, buffer, sink)
                })?;
                let (mut last, _) = sorter.finish()?;
                flush(&mut last)?;
            }
        }
        buffer.clear(self.buffer_size().uncounted);
        Ok(runs)
    }
}

/// What Hadoop would write for a datum of this many held bytes.
#[inline]
fn serialised_size(kind: Kind, held: usize) -> u64 {
    (match kind {
        Kind::Text if held < 128 => 1 + held,
        Kind::Text => 2 + held.ilog2() as usize / 8 + held,
        Kind::Bytes | Kind::Typed => 4 + held,
        Kind::Null => 0,
        Kind::Boolean | Kind::Byte => 1,
        Kind::Short => 2,
        Kind::Int | Kind::Float => 4,
        Kind::Long | Kind::Double => 8,
        Kind::VInt | Kind::VLong => held.div_ceil(2),
    }) as u64
}

/// A task's runs in the order of their buffers, some still being made on other threads.
pub struct Pending<'scope, 'env> {
    maker: &'scope RunMaker<'scope>,
    scope: &'scope Scope<'scope, 'env>,
    working: VecDeque<ScopedJoinHandle<'scope, Result<Vec<Run>>>>,
    runs: Vec<Run>,
}

impl Pending<'_, '_> {
    pub fn flush(&mut self, buffer: &mut SortBuffer) -> Result<()> {
        let maker = self.maker;
        // Workers that have fallen idle since the task began lend theirs too.
        let idle = maker.task.means.board.as_ref().map_or(0, |board| board.idle_workers().min(2));
        let spare_threads = (maker.task.means.threads - 1).max(idle);
        self.wait_until(spare_threads.saturating_sub(1))?;
        // A combiner's output needs a second buffer.
        let needed = maker.buffer_size().most * (1 + usize::from(maker.task.job.settings.combine.is_some()));
        match (spare_threads > 0).then(|| maker.task.job.budget.try_reserve(needed)).flatten() {
            Some(reservation) => {
                let mut full =
                    std::mem::replace(buffer, SortBuffer::new(maker.buffer_size(), maker.keying.partitions));
                let make = move || maker.make(&mut full).inspect(|_| drop((full, reservation)));
                self.working.push_back(spawn(self.scope, make)?);
                Ok(())
            }
            None => self.make_here(buffer),
        }
    }

    pub fn finish(mut self, mut last: SortBuffer) -> Result<Vec<Run>> {
        self.make_here(&mut last).map(|()| self.runs)
    }

    fn make_here(&mut self, buffer: &mut SortBuffer) -> Result<()> {
        let runs = self.maker.make(buffer)?;
        self.wait_until(0)?;
        self.runs.extend(runs);
        Ok(())
    }

    fn wait_until(&mut self, most_working: usize) -> Result<()> {
        for thread in self.working.drain(..self.working.len().saturating_sub(most_working)) {
            self.runs.extend(join(thread)?);
        }
        Ok(())
    }
}
