//! Waiting out a store's passing faults.
//!
//! A store's client marks such a fault by its kind: `NotConnected` if the store cannot be reached, `TimedOut` if it
//! is silent, and `ResourceBusy` if it answers that it cannot serve now.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::SignedDuration;

use super::properties::StoreProperties;
use super::watcher::Watcher;
use crate::sys;
use crate::sys::sync::lock;

const PROPERTY: &str = "streamrun.store.patience";
/// Less than a task's usual timeout, so that the store gets the blame and not the stage that waits for it.
const USUAL_LIMIT: Duration = Duration::from_secs(300);
/// An address that has never answered is more likely mistyped than down.
const LIMIT_FOR_STRANGER: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Single faults are everyday events, and not worth a message.
const QUIET_FOR: Duration = Duration::from_secs(1);
const WARN_EVERY: Duration = Duration::from_secs(60);
/// A cancelled job still has to clear up.
const RETRIES_WHEN_CANCELLED: u32 = 2;

/// The addresses that are known to be stores. The jobs of a flow share this.
static KNOWN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub struct Patience {
    /// The store's URL, for messages.
    root: String,
    address: String,
    limit: Duration,
    pub most_retries: u32,
    watcher: Watcher,
    outage: Mutex<Outage>,
}

#[derive(Default)]
struct Outage {
    /// The first fault since the last answer. All requests give up together, so that no clean-up waits again.
    began: Option<Instant>,
    warned: Option<Instant>,
}

/// How often one request has been tried again, and how long it has paused for that.
#[derive(Default)]
pub struct Retries {
    pub count: u32,
    paused: Duration,
}

pub fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotConnected | ErrorKind::TimedOut | ErrorKind::ResourceBusy)
}

impl Patience {
    pub fn new(root: &str, address: &str, given: &StoreProperties, watcher: &Watcher) -> io::Result<Self> {
        Ok(Self {
            root: root.into(),
            address: address.into(),
            limit: given.time(PROPERTY)?.unwrap_or(USUAL_LIMIT),
            most_retries: u32::MAX,
            watcher: watcher.clone(),
            outage: Mutex::default(),
        })
    }

    /// Makes the request until it succeeds, fails for good, or has been waited for long enough.
    pub async fn insist<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>>,
    {
        let mut retries = Retries::default();
        loop {
            match request().await {
                Ok(answer) => {
                    self.note_answer();
                    return Ok(answer);
                }
                Err(error) => self.pause_after(error, &mut retries).await?,
            }
        }
    }

    /// Returns once it is time for another try, or with the error if there is to be none.
    pub async fn pause_after(&self, error: io::Error, retries: &mut Retries) -> io::Result<()> {
        if !is_passing(&error) {
            return Err(error);
        }
        if error.kind() == ErrorKind::ResourceBusy {
            self.trust();
        }
        let limit = if self.is_trusted() { self.limit } else { self.limit.min(LIMIT_FOR_STRANGER) };
        let waited = lock(&self.outage).began.get_or_insert_with(Instant::now).elapsed().max(retries.paused);
        let (cancel, is_silent) = (self.watcher.cancel(), error.kind() == ErrorKind::TimedOut);
        let is_hurried = cancel.is_cancelled() && (is_silent || retries.count >= RETRIES_WHEN_CANCELLED);
        if is_hurried || retries.count >= self.most_retries || limit.is_zero() {
            return Err(error);
        }
        if waited >= limit {
            let advice = if limit == self.limit { format!(" ({PROPERTY})") } else { String::new() };
            let message = format!("{error}; gave up after {}{advice}", show(waited));
            return Err(io::Error::new(error.kind(), message));
        }
        if limit == self.limit && (is_silent || retries.paused >= QUIET_FOR) && self.is_warning_due() {
            let (root, left) = (&self.root, show(limit - waited));
            self.warn(format!("{root}: {error}; trying again for up to {left}"));
        }
        // Pauses vary, so that many tasks do not come back at once.
        let pause = (FIRST_PAUSE * (1 << retries.count.min(10))).min(LONGEST_PAUSE).min(limit - waited);
        let pause = pause + pause * (sys::random() % 50) as u32 / 100;
        (retries.count, retries.paused) = (retries.count + 1, retries.paused + pause);
        cancel.run_until_cancelled(tokio::time::sleep(pause)).await;
        Ok(())
    }

    fn is_warning_due(&self) -> bool {
        let warned = &mut lock(&self.outage).warned;
        let is_due = warned.is_none_or(|time| time.elapsed() >= WARN_EVERY);
        if is_due {
            *warned = Some(Instant::now());
        }
        is_due
    }

    pub fn note_answer(&self) {
        lock(&self.outage).began = None;
        self.trust();
    }

    /// Says that the address is right, so that the store is worth waiting for.
    pub fn trust(&self) {
        if !self.is_trusted() {
            lock(&KNOWN).insert(self.address.clone());
        }
    }

    pub fn is_trusted(&self) -> bool {
        lock(&KNOWN).contains(&self.address)
    }

    pub fn warn(&self, text: String) {
        self.watcher.warn(text);
    }
}

/// Such as `4m 30s`.
fn show(time: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(time.as_secs_f64().round() as i64))
}
