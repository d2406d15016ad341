//! The surroundings in which the stages of one split or partition run, and what they report.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::conduit::{Backlog, Conduit};
use super::hints::stray_operators;
use super::launcher::Launcher;
use super::observe::Observation;
use super::variables::{self, Variables};
use crate::job::Chain;
use crate::messages::counters::Counters;
use crate::messages::error::{Error, Result};
use crate::messages::events::{Attempt, Event, StageUse};
use crate::storage::Location;
use crate::sys::sync::lock;

const WAIT_FOR_MEMORY: Duration = Duration::from_millis(2);

/// What the stages of one attempt have reported and used.
#[derive(Default)]
pub struct AttemptStats {
    pub counters: Counters,
    pub stages: Vec<StageUse>,
    pub(super) saw_malformed_report: bool,
    pub(super) kept: Vec<PathBuf>,
}

impl AttemptStats {
    pub fn add(&mut self, other: Self) {
        self.counters.merge(&other.counters);
        other.stages.iter().for_each(|stage| stage.add_to(&mut self.stages));
    }
}

/// The buffers that must grow to hold a long record.
#[derive(Clone, Copy)]
pub enum Holder {
    Input,
    Output,
}

pub struct StageEnv<'a> {
    pub(super) launcher: &'a Launcher,
    pub attempt: Attempt,
    /// What a failure names as the input.
    pub input: String,
    /// Says whether a buffer may now hold a record of this length.
    pub has_room: &'a (dyn Fn(Holder, usize) -> bool + Sync),
    /// Under `-resume`, it gets notes on each process.
    pub observation: Option<&'a Observation<'a>>,
    pub(super) variables: Variables,
    pub(super) side_folder: Option<PathBuf>,
    pub(super) pipe_size: usize,
    /// Whether the sink is to get all that a stage printed before it failed, which tells `-bisect` how far it got.
    pub wants_last_output: bool,
    /// Whether `-keep` applies.
    pub(super) keeps: bool,
    stats: &'a Mutex<AttemptStats>,
    cancel: &'a CancellationToken,
    emit: &'a (dyn Fn(Event) + Sync),
    live: Live,
}

/// What changes while a chain runs.
#[derive(Default)]
struct Live {
    activity: AtomicU64,
    /// The chain's pipelines in order. There are several if built-in classes stand between its processes.
    conduits: Mutex<Vec<Arc<Conduit>>>,
    /// Work counts as done only when a stage has taken it: first it is read, then offered, then reported.
    read: AtomicU64,
    offered: AtomicU64,
    reported: AtomicU64,
}

impl<'a> StageEnv<'a> {
    pub fn new(
        launcher: &'a Launcher,
        attempt: Attempt,
        workers: usize,
        stats: &'a Mutex<AttemptStats>,
        cancel: &'a CancellationToken,
        emit: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        Self {
            launcher,
            attempt,
            input: String::new(),
            has_room: &|_, _| true,
            observation: None,
            variables: Variables::new(),
            side_folder: None,
            // The kernel limits the pipe memory of each user, usually to 64 MiB.
            pipe_size: ((4 << 20) / workers.next_power_of_two()).clamp(64 << 10, 1 << 20),
            wants_last_output: false,
            keeps: true,
            stats,
            cancel,
            emit,
            live: Live::default(),
        }
    }

    /// The same surroundings for a trial run, which reports only to `stats` and saves nothing for `-keep`.
    pub fn quiet<'q>(&'q self, stats: &'q Mutex<AttemptStats>) -> StageEnv<'q> {
        let (input, variables, side_folder) =
            (self.input.clone(), self.variables.clone(), self.side_folder.clone());
        StageEnv {
            input,
            variables,
            side_folder,
            stats,
            emit: &drop,
            live: Live::default(),
            keeps: false,
            ..*self
        }
    }

    /// The same surroundings for a chain that works on `input` while this one runs.
    pub fn beside(&self, input: String) -> StageEnv<'_> {
        StageEnv { input, emit: self.emit, has_room: &|_, _| true, ..self.quiet(self.stats) }
    }

    /// The same surroundings for one chain, whose figures and notes are to be known apart.
    pub fn observed<'o>(
        &'o self,
        stats: &'o Mutex<AttemptStats>,
        observation: &'o Observation<'o>,
    ) -> StageEnv<'o> {
        StageEnv { observation: Some(observation), emit: self.emit, keeps: self.keeps, ..self.quiet(stats) }
    }

    /// Adds properties to the stages' environment.
    pub fn export<'p>(&mut self, properties: impl IntoIterator<Item = (&'p str, &'p [u8])>) {
        self.variables.extend(variables::export(properties));
    }

    /// Tells the stages where to write their side files.
    pub fn set_side_folder(&mut self, folder: &Path) {
        self.export([("mapreduce.task.output.dir", Location::local(folder).uri().as_encoded_bytes())]);
        self.side_folder = Some(folder.into());
    }

    pub fn emit(&self, event: Event) {
        (self.emit)(event);
    }

    /// For a chain that succeeded: a script ignores the `| sort` among its arguments without a word.
    pub fn warn_of_operators(&self, chain: &Chain) {
        for warning in stray_operators(chain, &self.launcher.settings.paths.dir) {
            self.emit(Event::Warning(warning));
        }
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn stats(&self) -> MutexGuard<'_, AttemptStats> {
        lock(self.stats)
    }

    /// Waits until there is memory for `holder` to hold a record of `length` bytes. Zero gives it back.
    pub fn make_room(&self, holder: Holder, length: usize) -> Result<()> {
        while !(self.has_room)(holder, length) {
            self.progress(0)?;
            std::thread::sleep(WAIT_FOR_MEMORY);
        }
        Ok(())
    }

    /// Notes work that has been read for the chain, which is also the moment to notice a cancellation.
    pub fn progress(&self, work: u64) -> Result<()> {
        self.note_activity();
        self.live.read.fetch_add(work, Relaxed);
        if lock(&self.live.conduits).is_empty() {
            self.report_up_to(self.live.read.load(Relaxed));
        }
        self.check_cancelled()
    }

    /// The most that a pipe to a stage is made to hold.
    pub fn pipe_size(&self) -> usize {
        self.pipe_size
    }

    /// None if the chain has no process.
    pub fn backlog(&self) -> Option<Backlog> {
        let conduits = lock(&self.live.conduits);
        let mut backlog = conduits.first()?.backlog();
        for later in conduits[1..].iter().map(|conduit| conduit.backlog()) {
            backlog.further_on = backlog.further_on.max(later.unread).max(later.further_on);
        }
        Some(backlog)
    }

    pub(super) fn add_conduit(&self, conduit: &Arc<Conduit>) {
        lock(&self.live.conduits).push(conduit.clone());
    }

    pub(super) fn remove_conduit(&self, conduit: &Arc<Conduit>) {
        lock(&self.live.conduits).retain(|other| !Arc::ptr_eq(other, conduit));
    }

    /// All the work that has been read so far is now on its way into a pipe.
    pub(super) fn note_offer(&self) {
        self.live.offered.store(self.live.read.load(Relaxed), Relaxed);
    }

    /// Reports the share of the offered work that the first process has read.
    pub(super) fn report_taken(&self) {
        let Some(first) = lock(&self.live.conduits).first().cloned() else { return };
        let (work, backlog) = (self.live.offered.load(Relaxed), first.backlog());
        let share = (backlog.written - backlog.unread) as f64 / first.offered.load(Relaxed).max(1) as f64;
        self.report_up_to((work as f64 * share) as u64);
    }

    fn report_up_to(&self, done: u64) {
        let before = self.live.reported.fetch_max(done, Relaxed);
        if done > before {
            self.emit(Event::Progress { attempt: self.attempt, work: done - before });
        }
    }

    pub(super) fn note_activity(&self) {
        self.live.activity.fetch_add(1, Relaxed);
    }

    pub(super) fn activity(&self) -> u64 {
        self.live.activity.load(Relaxed)
    }
}
