//! A job that repeats, each round on the output of the last.
//!
//! Nobody knows beforehand which round will be the last. So each writes to scratch space, and the last one's
//! files are then published as the job's output. Only the newest finished round is kept.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::until::Until;
use crate::engine::commit::Staging;
use crate::job::{Settings, list_inputs};
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result, did_you_mean};
use crate::resume::Reuse;
use crate::runner::{Engine, blocking};
use crate::storage::remote::SUCCESS;
use crate::storage::{Location, if_present, remove_all, walk};

pub const MOST_ROUNDS: u32 = 1_000_000;

pub struct Loop {
    pub repeat: u32,
    pub until: Option<Until>,
    pub start: Option<Location>,
    /// Holds the rounds' outputs.
    pub folder: PathBuf,
    /// The job of a round, counted from 1, still with the loop's own output.
    pub(super) fill_round: Box<dyn Fn(u32) -> Result<Settings>>,
}

/// How far a loop has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RoundsDone {
    pub count: u32,
    /// The last round's own.
    counters: Counters,
    pub totals: Counters,
    /// Of the files that the rounds used, which `${round}` may make differ.
    pub(super) digest: String,
}

pub fn round_folder(folder: &Path, number: u32) -> Location {
    Location::local(folder.join(format!("round-{number}")))
}

impl Loop {
    /// Runs all the rounds of `job`, and returns their counters, added up.
    pub async fn run(&self, engine: &Engine, job: Arc<Settings>) -> Result<Counters> {
        let done =
            self.go_on(engine, &job, None, RoundsDone::default(), async |_, _| String::new(), |_| {}).await?;
        self.publish(job, done).await
    }

    /// Runs the rounds that follow those that are `done`. Before each it asks for the next `digest`, and it
    /// tells of each that has `finished`.
    pub(super) async fn go_on(
        &self,
        engine: &Engine,
        job: &Arc<Settings>,
        reuse: Option<&Arc<Reuse>>,
        mut done: RoundsDone,

        digest: impl AsyncFn(String, Arc<Settings>) -> String,
        finished: impl Fn(&RoundsDone),
    ) -> Result<RoundsDone> {
        let checked = job.clone();
        blocking(move || check_output(&checked, true)).await?;
        if done.count == 0 {
            discard(&self.folder)?;
        }
        while !self.has_ended(&done)? {
            let number = done.count + 1;
            discard(round_folder(&self.folder, number).path())?;
            let round = Arc::new(self.round(number, job)?);
            done.digest = digest(done.digest, round.clone()).await;
            let ran = engine.run_reusing(round, reuse.cloned()).await;
            done.counters = ran.map_err(|error| error.with_hint(format!("this was round {number}")))?;
            done.totals.merge(&done.counters);
            done.count = number;
            finished(&done);
            discard(round_folder(&self.folder, number - 1).path())?;
        }
        Ok(done)
    }

    /// Where `job` has been varied from the first round, as by `check`, every round is varied alike.
    pub(super) fn round(&self, number: u32, job: &Settings) -> Result<Settings> {
        let first = (self.fill_round)(1)?;
        (self.fill_round)(number)?.ready()?.varied(|round| {
            round.variation = job.variation.clone();
            vary_alike(&mut round.job.split_size, &first.job.split_size, &job.job.split_size);
            vary_alike(&mut round.job.parallel, &first.job.parallel, &job.job.parallel);
            vary_alike(&mut round.job.outputformat, &first.job.outputformat, &job.job.outputformat);
            for (name, value) in job.properties.iter() {
                if first.properties.given(name).unwrap_or_default() != value {
                    round.properties.set(name, value);
                }
            }
            round.job.output = Some(round_folder(&self.folder, number).uri());
            round.properties.set("streamrun.output.sync", "false");
            round.earlier_outputs.extend(job.output_format.is_text().then(|| Location::local(&self.folder)));
        })
    }

    fn has_ended(&self, done: &RoundsDone) -> Result<bool> {
        let Some(until) = &self.until else { return Ok(done.count >= self.repeat) };
        let (name, was_reported) = (&until.counter, until.total(&done.totals).is_some());
        // A stage that counts what it changes says nothing in a round with no change.
        let total = until.total(&done.counters).unwrap_or(0);
        if was_reported && until.is_met_by(total) {
            Ok(true)
        } else if done.count < self.repeat {
            Ok(false)
        } else if was_reported {
            Err(Error::refused(format!(
                "none of the {} rounds met until = \"{until}\"; in the last, {name} was {total}",
                self.repeat
            )))
        } else {
            let known = done.totals.iter().map(|(group, name, _)| format!("{group}.{name}"));
            Err(Error::refused(format!(
                "until: the counter {name} was never reported{}",
                did_you_mean(name, known)
            )))
        }
    }

    /// Makes the last round's files the output of `job`, and returns the counters of all rounds.
    pub(super) async fn publish(&self, job: Arc<Settings>, done: RoundsDone) -> Result<Counters> {
        let (rounds, last) = (self.folder.clone(), round_folder(&self.folder, done.count));
        blocking(move || {
            check_output(&job, false)?;
            let staging = Staging::begin(job.clone(), &job.stores())?;
            let copy = staging.work_dir().join("last-round");
            copy_results(last.path(), &copy).context(|| format!("cannot copy the last round from {last}"))?;
            staging.accept_side_files(&copy)?;
            staging.commit()?;
            discard(&rounds)
        })
        .await?;
        Ok(done.totals)
    }
}

impl fmt::Display for Loop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.until {
            Some(until) => write!(out, "up to {} rounds until {until}", self.repeat),
            None => write!(out, "{} rounds", self.repeat),
        }
    }
}

fn vary_alike<T: Clone + PartialEq>(value: &mut T, before: &T, after: &T) {
    if before != after {
        value.clone_from(after);
    }
}

fn check_output(job: &Settings, against_inputs: bool) -> Result<()> {
    let stores = job.stores();
    let inputs =
        if against_inputs && job.job.overwrite { list_inputs(job, &stores)? } else { Default::default() };
    Staging::check(job, &inputs, &stores)
}

/// All but the mark of success, which the commit makes.
fn copy_results(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir(to)?;
    for entry in walk(from) {
        let entry = entry?;
        let name = entry.path().strip_prefix(from).map_err(std::io::Error::other)?;
        if entry.file_type().is_dir() {
            fs::create_dir(to.join(name))?;
        } else if name != Path::new(SUCCESS) {
            fs::copy(entry.path(), to.join(name))?;
        }
    }
    Ok(())
}

pub(super) fn discard(folder: &Path) -> Result<()> {
    if_present(remove_all(folder)).map(drop).context(|| format!("cannot remove {}", folder.display()))
}
