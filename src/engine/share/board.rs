//! Where the running tasks of a phase see whether a worker is idle, and which of them is to give it work.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::engine::rank::Rank;
use crate::engine::work::{Ticket, Work};
use crate::sys::sync::lock;

/// A task that has not looked for this long is held up, and cannot cut now.
const STALE: Duration = Duration::from_millis(25);
/// A shorter range is not worth a task.
const LEAST_RANGE: Duration = Duration::from_millis(20);

const MOST_START_UPS: usize = 1024;
const RANDOM_CUTS: u32 = 20;

/// A task that waits for a worker. The queue ends when nobody holds the board any more.
pub struct Queued {
    pub work: Work,
    pub ticket: Option<Ticket>,
    pub board: Arc<Board>,
}

pub struct Board {
    queue: UnboundedSender<Queued>,
    /// The tasks in the queue, and those that are being cut for it.
    promised: AtomicUsize,
    free_workers: Box<dyn Fn() -> usize + Send + Sync>,
    /// The time that each task could give away, and when it said so.
    offers: Mutex<HashMap<Rank, (Duration, Instant)>>,
    /// What processes have needed to start, in rising order.
    start_ups: Mutex<Vec<Duration>>,
    /// For tests: how many cuts are still to be made at random, and where.
    random_cuts: Option<Mutex<(u32, fastrand::Rng)>>,
}

/// Idle workers that are set aside for one task's cuts, until this is dropped.
pub struct Claim<'a> {
    board: &'a Board,
    pub workers: usize,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.board.promised.fetch_sub(self.workers, SeqCst);
    }
}

impl Board {
    pub fn new(
        free_workers: impl Fn() -> usize + Send + Sync + 'static,
        random_cuts: Option<u64>,
    ) -> (Arc<Self>, UnboundedReceiver<Queued>) {
        let (queue, queued) = unbounded_channel();
        let board = Self {
            queue,
            promised: 0.into(),
            free_workers: Box::new(free_workers),
            offers: Mutex::default(),
            start_ups: Mutex::default(),
            random_cuts: random_cuts.map(|seed| Mutex::new((RANDOM_CUTS, fastrand::Rng::with_seed(seed)))),
        };
        (board.into(), queued)
    }

    pub fn enqueue(self: &Arc<Self>, work: Work, ticket: Option<Ticket>) {
        self.promised.fetch_add(1, SeqCst);
        // If nobody takes it, the job has failed.
        let _ = self.queue.send(Queued { work, ticket, board: self.clone() });
    }

    /// A queued task has got its worker.
    pub fn note_start(&self) {
        self.promised.fetch_sub(1, SeqCst);
    }

    pub fn idle_workers(&self) -> usize {
        let promised = self.promised.load(SeqCst);
        (self.free_workers)().saturating_sub(promised)
    }

    /// The median. A slow first record makes some seem longer, and a busy machine makes most so.
    pub fn start_up(&self) -> Option<Duration> {
        let all = lock(&self.start_ups);
        all.get(all.len().saturating_sub(1) / 2).copied()
    }

    pub fn note_start_up(&self, took: Duration) {
        let mut all = lock(&self.start_ups);
        if all.len() < MOST_START_UPS {
            let place = all.partition_point(|other| *other < took);
            all.insert(place, took);
        }
    }

    /// Posts that a task has `left` to go. If that is the most, it gets its share of the idle workers.
    pub fn claim(&self, task: &Rank, left: Duration, start_up: Duration) -> Option<Claim<'_>> {
        let mut offers = lock(&self.offers);
        offers.insert(task.clone(), (left, Instant::now()));
        let idle = self.idle_workers();
        if idle == 0 {
            return None;
        }
        offers.retain(|_, (_, when)| when.elapsed() < STALE);
        if offers.values().any(|(other, _)| *other > left) {
            return None;
        }
        let all: Duration = offers.values().map(|(left, _)| *left).sum();
        let share = (idle as f64 * left.div_duration_f64(all)).round() as usize;
        let worthwhile = left.saturating_sub(start_up).div_duration_f64(start_up.max(LEAST_RANGE)) as usize;
        let workers = share.min(worthwhile.saturating_sub(1)).clamp(1, idle);
        offers.remove(task);
        self.promised.fetch_add(workers, SeqCst);
        Some(Claim { board: self, workers })
    }

    /// Now and then, under a test, a number of bytes up to `most` that a task is to give away.
    pub fn random_cut(&self, most: u64) -> Option<u64> {
        let (left, random) = &mut *lock(self.random_cuts.as_ref()?);
        (*left > 0 && most > 0 && random.u8(..16) == 0).then(|| {
            *left -= 1;
            random.u64(1..=most)
        })
    }

    pub fn withdraw(&self, task: &Rank) {
        lock(&self.offers).remove(task);
    }
}
