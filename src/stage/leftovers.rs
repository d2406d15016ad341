//! The input that a process leaves unread when it exits.
//!
//! A stage that stops early has usually hidden an error, and its task must not pass for whole. So what it leaves is
//! read and counted, and more than a little fails the task. If the stage is meant to stop early, those before it
//! are stopped too, as a shell's broken pipe would do.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::job::{Link, Settings};

const MOST_UNREAD: u64 = 256 << 10;
/// A writer that goes on for longer than this after its reader has exited may never end.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);

/// What is to happen now that more input has been left.
#[derive(PartialEq, Eq)]
pub enum Consequence {
    None,
    StopWriters,
    Fail,
}

pub struct Leftovers {
    pub is_allowed: bool,
    /// Its pipe has reached its end.
    pub is_complete: bool,
    bytes: u64,
    since: Option<Instant>,
}

impl Leftovers {
    pub fn of(link: &Link, settings: &Settings) -> Self {
        let runs_head = link.command.inner_words().any(|word| Path::new(word).ends_with("head"));
        Self { is_allowed: settings.may_stop_early || runs_head, is_complete: false, bytes: 0, since: None }
    }

    /// How long the writer has gone on.
    pub fn age(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn add(&mut self, bytes: u64) -> Consequence {
        self.since.get_or_insert_with(Instant::now);
        self.bytes += bytes;
        if self.bytes > MOST_UNREAD && !self.is_allowed {
            Consequence::Fail
        } else if self.bytes > MOST_UNREAD || (bytes > 0 && self.age() > TIME_TO_FINISH) {
            Consequence::StopWriters
        } else {
            Consequence::None
        }
    }
}
