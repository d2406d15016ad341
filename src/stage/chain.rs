//! Running a chain: records go in at one end and come out at the other.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;

use tokio_util::sync::CancellationToken;

use super::encoder::{Encoder, StageInput};
use super::environment::{self, Variables};
use super::launcher::{Launcher, failure};
use super::pipeline::{Pipeline, Shared};
use crate::format::kind::Schema;
use crate::format::lines::Lines;
use crate::format::record::RecordSink;
use crate::job::builtin::Transform;
use crate::job::{Chain, Encoding, Link, Step};
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Ending, Error, Result};
use crate::messages::events::{Attempt, Event, StageUse};
use crate::sys::sync::{join, lock};

/// Gives its records to a sink, and returns how many there were.
pub type Feed<'a> = &'a mut dyn FnMut(&mut dyn RecordSink) -> Result<u64>;

/// What the stages of one attempt have reported and used.
#[derive(Default)]
pub struct AttemptStats {
    pub counters: Counters,
    pub stages: Vec<StageUse>,
    pub(super) saw_malformed_report: bool,
    pub(super) kept: Vec<PathBuf>,
}

/// The surroundings in which the stages of one split or partition run.
pub struct StageEnv<'a> {
    pub(super) launcher: &'a Launcher,
    pub attempt: Attempt,
    /// What a failure names as the input.
    pub input: String,
    pub(super) variables: Variables,
    pub(super) pipe_size: usize,
    tally: &'a Mutex<AttemptStats>,
    cancel: &'a CancellationToken,
    emit: &'a (dyn Fn(Event) + Sync),
    activity: AtomicU64,
    /// Whether `-keep` applies.
    keeps: bool,
}

impl<'a> StageEnv<'a> {
    pub fn new(
        launcher: &'a Launcher,
        attempt: Attempt,
        workers: usize,
        tally: &'a Mutex<AttemptStats>,
        cancel: &'a CancellationToken,
        emit: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        // The kernel limits the pipe memory of each user, usually to 64 MiB.
        let pipe_size = ((4 << 20) / workers.next_power_of_two()).clamp(64 << 10, 1 << 20);
        let (input, variables) = Default::default();
        Self {
            launcher,
            attempt,
            input,
            variables,
            pipe_size,
            tally,
            cancel,
            emit,
            activity: 0.into(),
            keeps: true,
        }
    }

    /// The same surroundings for a trial run, which reports only to `tally` and saves nothing for `-keep`.
    pub fn quiet<'q>(&'q self, tally: &'q Mutex<AttemptStats>) -> StageEnv<'q> {
        let (input, variables) = (self.input.clone(), self.variables.clone());
        StageEnv { input, variables, tally, emit: &drop, activity: 0.into(), keeps: false, ..*self }
    }

    /// Adds properties to the stages' environment.
    pub fn export<'p>(&mut self, properties: impl IntoIterator<Item = (&'p str, &'p [u8])>) {
        self.variables.extend(environment::export(properties));
    }

    pub fn emit(&self, event: Event) {
        (self.emit)(event);
    }

    /// Reports work done, which is also the moment to notice that the job was cancelled.
    pub fn progress(&self, work: u64) -> Result<()> {
        self.note_activity();
        self.emit(Event::Progress { attempt: self.attempt, work });
        self.check_cancelled()
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn tally(&self) -> MutexGuard<'_, AttemptStats> {
        lock(self.tally)
    }

    pub(super) fn note_activity(&self) {
        self.activity.fetch_add(1, Relaxed);
    }

    pub(super) fn activity(&self) -> u64 {
        self.activity.load(Relaxed)
    }

    /// Sends the records of `feed`, whose types are `input`, through `chain` into `sink`.
    /// Returns the number that came out.
    pub fn run(
        &self,
        chain: &Chain,
        input: Schema,
        feed: Feed<'_>,
        sink: &mut (dyn RecordSink + Send),
    ) -> Result<u64> {
        self.run_links(chain, &chain.links, input, feed, sink)
    }

    /// The failure of a chain whose output as a whole was wrong.
    pub fn bad_output(&self, chain: &Chain, cause: String) -> Error {
        match chain.links.last() {
            Some(link) => failure(link, &self.input, Ending::BadOutput(cause)).into(),
            None => Error::Failed(cause),
        }
    }

    fn run_links(
        &self,
        chain: &Chain,
        links: &[Link],
        input: Schema,
        feed: Feed<'_>,
        sink: &mut (dyn RecordSink + Send),
    ) -> Result<u64> {
        let Some((first, rest)) = links.split_first() else { return feed(sink) };
        let Step::Builtin(builtin) = &first.step else {
            return self.run_processes(chain, links, input, feed, sink);
        };
        let mut through = |next: &mut dyn RecordSink| {
            let mut running =
                Running { transform: builtin.start(input, next), link: first, input: &self.input };
            feed(&mut running)?;
            running.transform.finish().map_err(|error| blame(first, &self.input, error))
        };
        self.run_links(chain, rest, builtin.output(input), &mut through, sink)
    }

    /// This thread feeds the processes at the start of `links`. Their output is collected afterwards if the
    /// input fits the pipe, and otherwise on a second thread.
    fn run_processes(
        &self,
        chain: &Chain,
        links: &[Link],
        input: Schema,
        feed: Feed<'_>,
        sink: &mut (dyn RecordSink + Send),
    ) -> Result<u64> {
        let after_builtin = Encoding::Pairs(b"\t".into());
        let is_first = links.len() == chain.links.len();
        let encoding =
            if is_first || chain.encoding != Encoding::Values { &chain.encoding } else { &after_builtin };
        let (processes, rest) =
            links.split_at(links.iter().take_while(|link| matches!(link.step, Step::Process)).count());
        let shared = &Shared::default();
        let (pipe, mut pipeline) = Pipeline::spawn(processes, self, shared)?;
        let mut collect = Some(move |is_fed| {
            let mut output = |next: &mut dyn RecordSink| pipeline.collect(&chain.decoding, is_fed, next);
            self.run_links(chain, rest, chain.decoding.schema(), &mut output, sink)
                .inspect_err(|_| shared.end(true))
        });
        thread::scope(|scope| {
            let mut collector = None;
            let mut before_waiting = || {
                if let Some(mut collect) = collect.take() {
                    collector = Some(scope.spawn(move || collect(false)));
                }
            };
            let stdin = StageInput::new(pipe, shared, self, &mut before_waiting);
            let mut encoder = Encoder::new(stdin, encoding, input);
            let fed = feed(&mut encoder).and_then(|_| Ok(encoder.flush()?)).inspect_err(|_| shared.end(true));
            drop(encoder);
            let collected = match (collector, collect.take()) {
                (Some(thread), _) => join(thread),
                (None, collect) => collect.map_or(Err(Error::Cancelled), |mut collect| collect(true)),
            };
            // Whichever side fails first makes the other give up as cancelled.
            match (fed, collected) {
                (Ok(()), collected) | (Err(Error::Cancelled), collected @ Err(_)) => collected,
                (Err(error), _) => Err(error),
            }
        })
    }

    /// For `-keep`: the files that save each pipe around `links`, from the first one's stdin on.
    pub(super) fn kept_files(&self, links: &[Link]) -> Result<Vec<Vec<PathBuf>>> {
        let settings = &self.launcher.settings;
        let Some(keep) = settings.job.keep.as_ref().filter(|_| self.keeps) else { return Ok(Vec::new()) };
        let Attempt { phase, task, number } = self.attempt;
        let retry = if number > 0 { format!("-retry-{number}") } else { String::new() };
        let folder = settings.paths.dir.join(keep).join(format!("{phase}-{task:05}{retry}"));
        std::fs::create_dir_all(&folder).context(|| format!("cannot make {} for -keep", folder.display()))?;
        let mut pipes = vec![Vec::new(); links.len() + 1];
        let kept = &mut self.tally().kept;
        for (index, link) in links.iter().enumerate() {
            let stem = folder.join(link.stage.split(' ').take(2).collect::<Vec<_>>().join("-"));
            let earlier = kept.iter().filter(|other| **other == stem).count();
            let again = if earlier > 0 { format!("{}.", earlier + 1) } else { String::new() };
            pipes[index].push(stem.with_extension(format!("{again}in")));
            pipes[index + 1].push(stem.with_extension(format!("{again}out")));
            kept.push(stem);
        }
        Ok(pipes)
    }
}

/// A built-in class, whose own errors become failures of its stage.
struct Running<'a> {
    transform: Box<dyn Transform + 'a>,
    link: &'a Link,
    input: &'a str,
}

fn blame(link: &Link, input: &str, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|own| failure(link, input, Ending::BadRecord(own.to_string())).into())
}

impl RecordSink for Running<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.transform.record(key, value).map_err(|error| blame(self.link, self.input, error).into())
    }

    fn repeated(&mut self, key: &[u8], value: &[u8], times: u64) -> io::Result<()> {
        self.transform.repeated(key, value, times).map_err(|error| blame(self.link, self.input, error).into())
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.transform.lines(lines).map_err(|error| blame(self.link, self.input, error).into())
    }
}
