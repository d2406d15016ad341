//! Giving back a spill file's bytes as they are read for the last time.
//!
//! The part file then gets their pages, which cost far less than fresh ones, and they need never reach the disk.
//! But many file systems write a range out before they drop it. So this goes on only for as long as it is quick.

use std::fs::File;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use crate::sys;

/// Bytes go in whole steps, so that the kernel need not split any of its pages.
const STEP: u64 = 512 << 10;
const MICROS_PER_STEP: i64 = 200;
/// A step takes longer now and then, when another thread has the core. So no single one can spend all this.
const MOST_SPARE_MICROS: i64 = 30_000;

/// How much longer than their allowance the next steps may take. Once it is spent, there are no more.
static SPARE_MICROS: AtomicI64 = AtomicI64::new(MOST_SPARE_MICROS);

pub struct Freeing {
    next: u64,
}

impl Freeing {
    /// The bytes before `start` are somebody else's.
    pub fn new(start: u64) -> Self {
        Self { next: start.next_multiple_of(STEP) }
    }

    pub fn free_before(&mut self, file: &File, end: u64) {
        while self.next + STEP <= end && SPARE_MICROS.load(Relaxed) > 0 {
            let began = Instant::now();
            sys::punch_hole(file, self.next..self.next + STEP);
            self.next += STEP;
            let saved = (MICROS_PER_STEP - began.elapsed().as_micros() as i64).max(-MOST_SPARE_MICROS / 4);
            SPARE_MICROS.update(Relaxed, Relaxed, |spare| (spare + saved).min(MOST_SPARE_MICROS));
        }
    }
}
