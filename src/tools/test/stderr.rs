//! Holding back what a test's jobs say, until it is known whether the test fails.

use std::sync::{Arc, Mutex};

use crate::messages::events::{Event, JobLabel, Observer};
use crate::sys::sync::lock;

const BYTES_KEPT: usize = 16 << 10;

pub struct StderrTail {
    tail: Mutex<Vec<u8>>,
    /// Gets all other events.
    observer: Arc<dyn Observer>,
}

impl StderrTail {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self { tail: Mutex::default(), observer }
    }

    fn add(&self, lines: &[u8]) {
        let mut tail = lock(&self.tail);
        tail.extend(lines);
        if let Some(excess) = tail.len().checked_sub(2 * BYTES_KEPT) {
            tail.drain(..excess + BYTES_KEPT);
        }
    }

    pub fn warn(&self, text: &str) {
        self.add(format!("streamrun: warning: {text}\n").as_bytes());
    }

    pub fn replace(&self, old: &str, new: &str) {
        let text = self.text().replace(old, new);
        *lock(&self.tail) = text.into();
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.tail)).into()
    }
}

impl Observer for StderrTail {
    fn event(&self, job: &JobLabel, event: &Event) {
        match event {
            Event::Stderr { lines, .. } => self.add(lines),
            Event::Warning(text) => self.warn(text),
            Event::Advice(_) | Event::TaskFailed { will_retry: true, .. } => {}
            _ => self.observer.event(job, event),
        }
    }
}
