//! The CPUs and the memory that jobs share.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::long_records::LongRecords;
use crate::messages::error::{Error, Result};
use crate::sys;
use crate::sys::sync::lock;

const MIB: usize = 1 << 20;
/// Larger buffers sort no faster, since they leave the cache.
const LARGEST_SORT_BUFFER: usize = 32 * MIB;
const LARGEST_SHARE: usize = 64 * MIB;
/// For the process itself, its connections and its sweeps.
const RESERVED_DESCRIPTORS: usize = 16;

/// Each worker has a share of the memory for sorting or merging. The rest keeps finished runs.
#[derive(Debug)]
pub struct Budget {
    workers: usize,
    memory: usize,
    slots: Arc<Semaphore>,
    /// The numbers of the workers that no task has.
    idle_numbers: Mutex<BTreeSet<usize>>,
    unreserved: AtomicUsize,
    long_records: LongRecords,
}

/// A task's share of the workers, which goes back to the budget when this is dropped.
#[derive(Debug)]
pub struct Worker {
    /// No other running task has it.
    pub number: usize,
    budget: Arc<Budget>,
    _permit: OwnedSemaphorePermit,
}

impl Drop for Worker {
    fn drop(&mut self) {
        lock(&self.budget.idle_numbers).insert(self.number);
    }
}

/// Memory that goes back to the budget when this is dropped.
#[derive(Debug)]
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.unreserved.fetch_add(self.bytes, Relaxed);
    }
}

impl Budget {
    /// The defaults are the CPUs that the process may use, and a quarter of the memory.
    pub fn new(workers: Option<usize>, memory: Option<u64>) -> Arc<Self> {
        let workers = workers
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
            .clamp(1, 4096);
        let memory = usize::try_from(
            memory.unwrap_or_else(|| sys::memory_limit().min(sys::address_space_limit() / 2) / 4),
        )
        .unwrap_or(usize::MAX)
        .max(4 * MIB);
        let mut budget = Self {
            workers,
            memory,
            slots: Semaphore::new(workers).into(),
            idle_numbers: Mutex::new((0..workers).collect()),
            unreserved: 0.into(),
            long_records: LongRecords::new(memory / 2),
        };
        budget.unreserved = memory.saturating_sub(workers * budget.share()).into();
        budget.into()
    }

    pub fn workers(&self) -> usize {
        self.workers
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    /// What one worker may use to sort or merge.
    pub(crate) fn share(&self) -> usize {
        (self.memory / 2 / self.workers).clamp(MIB / 2, LARGEST_SHARE)
    }

    /// Where a combiner's input is cut must not depend on the number of workers.
    pub(crate) fn sort_buffer(&self, has_combiner: bool) -> usize {
        if has_combiner { self.memory / 16 } else { self.share() }.clamp(MIB / 2, LARGEST_SORT_BUFFER)
    }

    /// How many workers' slots a task takes that needs this much memory and this many open files.
    pub(crate) fn slots_for(&self, memory: usize, descriptors: usize) -> usize {
        let descriptors_each =
            (sys::open_file_limit().saturating_sub(RESERVED_DESCRIPTORS) / self.workers).max(1);
        memory.div_ceil(self.share()).max(descriptors.div_ceil(descriptors_each)).clamp(1, self.workers)
    }

    pub(crate) async fn acquire(self: &Arc<Self>, slots: usize) -> Result<Worker> {
        let permit =
            self.slots.clone().acquire_many_owned(slots as u32).await.map_err(|_| Error::Cancelled)?;
        let number = lock(&self.idle_numbers).pop_first().unwrap_or_default();
        Ok(Worker { number, budget: self.clone(), _permit: permit })
    }

    /// The workers that no job has, nor waits for.
    pub(crate) fn idle_workers(&self) -> usize {
        self.slots.available_permits()
    }

    pub(crate) fn long_records(&self) -> &LongRecords {
        &self.long_records
    }

    pub(crate) fn try_reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        self.unreserved.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).ok()?;
        Some(Reservation { budget: self.clone(), bytes })
    }
}
