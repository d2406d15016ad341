//! Memory for records that are too long for the usual buffers.
//!
//! A task holds a few copies of its longest record, and many workers that all did so would break the budget. So
//! they share a pool. The task that came first never waits, which is why no record is too long and nobody
//! waits for ever.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::stage::Holder;
use crate::sys;
use crate::sys::sync::lock;

/// The usual buffers hold this much.
const SHORT: usize = 256 << 10;
/// Of a record that a buffer holds: its own, and the one that is made from it.
const COPIES: usize = 2;

#[derive(Debug)]
pub struct LongRecords {
    pool: usize,
    /// Each holder's id and bytes, in the order in which they came.
    holders: Mutex<Vec<(u64, usize)>>,
}

/// What one task holds.
pub struct Holding<'a> {
    records: &'a LongRecords,
    id: u64,
    lengths: [AtomicUsize; 2],
}

impl LongRecords {
    pub fn new(pool: usize) -> Self {
        Self { pool, holders: Mutex::default() }
    }

    pub fn holding(&self) -> Holding<'_> {
        Holding { records: self, id: sys::random(), lengths: Default::default() }
    }
}

impl Holding<'_> {
    /// Whether `holder` may now hold a record of this length, in place of what it held.
    pub fn try_hold(&self, holder: Holder, length: usize) -> bool {
        let (own, other) = (&self.lengths[holder as usize], &self.lengths[1 - holder as usize]);
        let length = if length > SHORT { length } else { 0 };
        if length == own.load(Relaxed) {
            return true;
        }
        let mut holders = lock(&self.records.holders);
        let bytes = COPIES * (length + other.load(Relaxed));
        let others: usize = holders.iter().filter(|(id, _)| *id != self.id).map(|(_, bytes)| bytes).sum();
        let is_first = holders.first().is_none_or(|(id, _)| *id == self.id);
        if !is_first && length > own.load(Relaxed) && others + bytes > self.records.pool {
            return false;
        }
        own.store(length, Relaxed);
        match holders.iter().position(|(id, _)| *id == self.id) {
            Some(place) if bytes == 0 => drop(holders.remove(place)),
            Some(place) => holders[place].1 = bytes,
            None => holders.push((self.id, bytes)),
        }
        true
    }
}

impl Drop for Holding<'_> {
    fn drop(&mut self) {
        self.try_hold(Holder::Input, 0);
        self.try_hold(Holder::Output, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_task_may_pass_the_pool() {
        let records = LongRecords::new(4 << 20);
        let (first, second) = (records.holding(), records.holding());
        assert!(first.try_hold(Holder::Input, 1 << 20));
        assert!(second.try_hold(Holder::Input, 1 << 20));
        assert!(!second.try_hold(Holder::Output, 1 << 20));
        assert!(second.try_hold(Holder::Output, SHORT));
        assert!(first.try_hold(Holder::Output, 100 << 20));
        drop(first);
        assert!(second.try_hold(Holder::Output, 100 << 20));
    }
}
