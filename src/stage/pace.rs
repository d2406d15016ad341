//! Moving data through a pipe in large pieces, however the stage at its other end reads or writes.
//!
//! The kernel wakes a waiting thread for every few bytes. A short nap lets more gather, and its length
//! is tuned so that the pipe neither runs full nor runs dry meanwhile.

use std::os::fd::AsFd;
use std::time::Duration;

use crate::sys;

const SHORTEST_NAP: Duration = Duration::from_micros(25);
const LONGEST_NAP: Duration = Duration::from_millis(1);

pub struct Pace {
    capacity: usize,
    moved: usize,
    nap: Duration,
}

/// For a pipe that is left as it was made.
impl Default for Pace {
    fn default() -> Self {
        Self { capacity: 64 << 10, moved: 0, nap: Duration::ZERO }
    }
}

impl Pace {
    /// Enlarges `pipe` to `size` if it can.
    pub fn new(pipe: impl AsFd, size: usize) -> Self {
        Self { capacity: sys::grow_pipe(pipe, size), ..Self::default() }
    }

    pub fn moved(&mut self, bytes: usize) {
        self.moved += bytes;
    }

    /// Called when the pipe has nothing more to give, or no more room.
    pub fn rest(&mut self, pipe: impl AsFd) {
        let moved = std::mem::take(&mut self.moved);
        if moved < self.capacity / 5 {
            self.nap = (self.nap * 3 / 2).clamp(SHORTEST_NAP, LONGEST_NAP);
        } else if moved > self.capacity / 2 {
            self.nap /= 2;
        }
        if self.nap >= SHORTEST_NAP {
            sys::nap(pipe, self.nap);
        }
    }
}
