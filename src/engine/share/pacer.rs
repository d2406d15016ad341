//! Feeding one stage no faster than it reads, and giving the end of its input to idle workers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::board::Board;
use super::gauge::Gauge;
use crate::engine::rank::Rank;
use crate::engine::work::Pacing;
use crate::format::record::RecordSink;
use crate::messages::error::Result;
use crate::stage::{Backlog, StageEnv};

/// A bite is about this much of the stage's work, in seconds.
const BITE_TIME: f64 = 0.01;
/// A first process that gets through so much in that time is not held up by a later one.
const LARGE_BITE: u64 = 32 << 10;
const LARGEST_BITE: u64 = 2 << 20;
const SHORTEST_NAP: Duration = Duration::from_micros(40);
const LONGEST_NAP: Duration = Duration::from_millis(4);
/// A cut must leave more than two start-ups and this much to share.
const WORTH_A_CUT: Duration = Duration::from_millis(30);

/// The input that a stage has not yet been handed, in bytes of its own kind.
pub trait Remainder {
    fn length(&self) -> u64;

    /// Makes new tasks of up to `count` ranges of about `each` bytes from its end. They start with bites of `bite`.
    /// Returns whether it could make any.
    fn give_away(&mut self, count: usize, each: u64, bite: u64) -> Result<bool>;

    /// Gives an idle worker what would need a process of its own anyway.
    fn give_unstarted(&mut self) {}
}

pub struct Pacer<'a> {
    board: &'a Arc<Board>,
    rank: Rank,
    env: &'a StageEnv<'a>,
    /// Whether any record may be slow. If not, the pipe's own room is pace enough.
    is_wary: bool,
    gauge: Gauge,
    bite: u64,
    largest_bite: u64,
    fed: u64,
    fed_at_last_wait: u64,
    /// After a cut that could not be made, the next is not tried before this.
    next_try: Instant,
}

impl<'a> Pacer<'a> {
    /// For a chain that has just been started.
    pub fn new(board: &'a Arc<Board>, rank: Rank, pacing: &Pacing, env: &'a StageEnv<'a>) -> Self {
        let largest_bite = pacing.largest_bite.clamp(1, LARGEST_BITE);
        Self {
            board,
            rank,
            env,
            is_wary: pacing.largest_bite < u64::MAX,
            gauge: Gauge::new(Instant::now()),
            // A task cannot look up while it waits to write, so only a stage that has proved quick gets more.
            bite: pacing.first_bite.clamp(1, largest_bite.min(env.pipe_size() as u64 / 4)),
            largest_bite,
            fed: 0,
            fed_at_last_wait: 0,
            next_try: Instant::now(),
        }
    }

    /// How many bytes to hand over next.
    pub fn bite(&self) -> u64 {
        self.bite
    }

    /// For input that is this many times as large as it was stored.
    pub fn scale(&mut self, factor: u64) {
        self.largest_bite = (self.largest_bite * factor).min(LARGEST_BITE);
    }

    pub fn add_fed(&mut self, bytes: u64) {
        self.fed += bytes;
    }

    /// Called before each bite. Waits until the stage wants it, and meanwhile may shorten `rest`.
    pub fn wait(&mut self, stage: &mut dyn RecordSink, rest: &mut dyn Remainder) -> Result<()> {
        if self.fed - self.fed_at_last_wait < self.bite.div_ceil(2) {
            return Ok(());
        }
        self.fed_at_last_wait = self.fed;
        stage.flush()?;
        let began = Instant::now();
        loop {
            self.env.check_cancelled()?;
            let backlog = self.env.backlog().unwrap_or_default();
            if backlog.is_closed {
                // What a stage has left unread is nobody else's to read.
                self.board.withdraw(&self.rank);
                self.bite = self.env.pipe_size() as u64;
                return Ok(());
            }
            // A built-in class before the first process, or a key before each line, makes the two differ.
            let fed_per_byte =
                if backlog.written == 0 { 0.0 } else { self.fed as f64 / backlog.written as f64 };
            let in_fed_bytes = |bytes: u64| (bytes as f64 * fed_per_byte).ceil() as u64;
            self.observe(self.fed.saturating_sub(in_fed_bytes(backlog.unread)));
            self.share(rest)?;
            let excess = self.excess(in_fed_bytes(backlog.unread), backlog);
            if excess == 0 || rest.length() == 0 {
                return Ok(());
            }
            let bytes = excess.max(self.bite / 2);
            let expected = Duration::from_secs_f64(self.gauge.usual_cost().unwrap_or(0.0) * bytes as f64);
            std::thread::sleep((began.elapsed() / 4).max(expected / 2).clamp(SHORTEST_NAP, LONGEST_NAP));
        }
    }

    /// How much more the chain has before it than it should when the next bite comes.
    fn excess(&self, unread: u64, backlog: Backlog) -> u64 {
        // A stage whose bites are short must never find its pipe empty. Slow records are held back for others.
        let is_quick = self.gauge.usual_cost().is_some_and(|cost| cost * self.bite as f64 <= 2.0 * BITE_TIME);
        match self.bite {
            _ if !self.is_wary => 0,
            LARGE_BITE.. => unread.saturating_sub(3 * self.bite),
            // A quick first process must not hide a slow one after it.
            bite => {
                let wanted = if is_quick { 2 * bite } else { bite / 2 };
                unread.saturating_sub(wanted).max(backlog.further_on.saturating_sub(bite.max(wanted)))
            }
        }
    }

    fn observe(&mut self, taken: u64) {
        if !self.gauge.observe(taken, Instant::now()) {
            return;
        }
        if let Some(took) = self.gauge.start_up() {
            self.board.note_start_up(took);
        }
        if let Some(cost) = self.gauge.usual_cost().filter(|_| self.is_wary) {
            self.bite = ((BITE_TIME / cost) as u64).clamp(1, self.largest_bite.min(2 * self.bite));
        }
    }

    /// The new ranges lose a start-up, and then all end at the same time as this one.
    fn share(&mut self, rest: &mut dyn Remainder) -> Result<()> {
        if self.board.idle_workers() > 0 {
            rest.give_unstarted();
        }
        if let Some(each) = self.board.random_cut(rest.length()) {
            rest.give_away(1, each, self.bite)?;
        }
        let now = Instant::now();
        let Some(start_up) = self.board.start_up().filter(|_| now >= self.next_try) else { return Ok(()) };
        let Some(cost) = self.gauge.cost(start_up, now) else { return Ok(()) };
        let time = |bytes: u64| Duration::from_secs_f64((cost * bytes as f64).min(1e9));
        let unfed = rest.length();
        if time(unfed) <= 2 * start_up + WORTH_A_CUT {
            self.board.withdraw(&self.rank);
            return Ok(());
        }
        let left = time(unfed + self.fed - self.gauge.taken());
        let Some(claim) = self.board.claim(&self.rank, left, start_up) else { return Ok(()) };
        let each = (left - start_up).as_secs_f64() / (claim.workers + 1) as f64 / cost;
        let each = (each as u64).clamp(1, unfed.div_ceil(claim.workers as u64));
        let bite = ((BITE_TIME / cost) as u64).clamp(1, self.bite);
        if !rest.give_away(claim.workers, each, bite)? {
            self.next_try = Instant::now() + (10 * now.elapsed()).max(WORTH_A_CUT);
        }
        Ok(())
    }
}

impl Drop for Pacer<'_> {
    fn drop(&mut self) {
        self.board.withdraw(&self.rank);
    }
}
