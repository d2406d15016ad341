//! The CPUs and the memory that jobs share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::messages::error::{Error, Result};
use crate::sys;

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
    unreserved: AtomicUsize,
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
        let memory = usize::try_from(memory.unwrap_or_else(|| sys::memory_limit() / 4))
            .unwrap_or(usize::MAX)
            .max(4 * MIB);
        let mut budget =
            Self { workers, memory, slots: Semaphore::new(workers).into(), unreserved: 0.into() };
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
    pub fn share(&self) -> usize {
        (self.memory / 2 / self.workers).clamp(MIB / 2, LARGEST_SHARE)
    }

    /// Where a combiner's input is cut must not depend on the number of workers.
    pub fn sort_buffer(&self, has_combiner: bool) -> usize {
        if has_combiner { self.memory / 16 } else { self.share() }.clamp(MIB / 2, LARGEST_SORT_BUFFER)
    }

    /// How many workers' slots a task takes that needs this much memory and this many open files.
    pub fn slots_for(&self, memory: usize, descriptors: usize) -> usize {
        let descriptors_each =
            (sys::open_file_limit().saturating_sub(RESERVED_DESCRIPTORS) / self.workers).max(1);
        memory.div_ceil(self.share()).max(descriptors.div_ceil(descriptors_each)).clamp(1, self.workers)
    }

    pub async fn acquire(&self, slots: usize) -> Result<OwnedSemaphorePermit> {
        self.slots.clone().acquire_many_owned(slots as u32).await.map_err(|_| Error::Cancelled)
    }

    pub fn try_reserve(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        self.unreserved.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(bytes)).ok()?;
        Some(Reservation { budget: self.clone(), bytes })
    }
}
