//! Letting a loop go on from its last finished round, which has a record beside it in scratch space.

use std::sync::Arc;

use super::fingerprint::Circumstances;
use super::records::{OutputRecord, RecordFolder, list_output, warn_if_unrecorded};
use super::run::RecordedRun;
use crate::flow::rounds::{Loop, RoundsDone, round_folder};
use crate::job::Settings;
use crate::messages::error::Result;
use crate::runner::{Engine, blocking};
use crate::storage::{Location, Stores};
use crate::sys::sync::lock;

pub async fn run_rounds(rounds: &Loop, run: &RecordedRun, engine: &Engine) -> Result<RoundsDone> {
    let (job, circumstances) = (&run.job, &run.circumstances);
    let (place, records) = (Location::local(&rounds.folder), RecordFolder::at(rounds.folder.join("records")));
    let list = |done: &RoundsDone| list_output(&round_folder(&rounds.folder, done.count), &Stores::default());
    let mut done = RoundsDone::default();
    if let Some(reuse) = run.reuse.as_ref().filter(|reuse| !reuse.is_forced)
        && let Some(OutputRecord { fingerprint: Some(then), files, rounds: earlier, .. }) =
            records.read(&place)?
        && then.change(job, circumstances).is_none()
        && list(&earlier)? == Some(files)
        && still_stands(&earlier, rounds, job, circumstances)
    {
        lock(&reuse.seen).add(&then.into_seen());
        run.say(engine, format!("going on after round {}", earlier.count));
        done = earlier;
    }
    let digest = async |so_far: String, round: Arc<Settings>| {
        let (job, circumstances) = (job.clone(), circumstances.clone());
        blocking(move || Ok(circumstances.add_round(&so_far, &round, &job))).await.unwrap_or_default()
    };
    let record = |done: &RoundsDone| {
        let (fingerprint, files) = (run.fingerprint(), list(done)?.unwrap_or_default());
        records.write(
            &place,
            Some(&OutputRecord { fingerprint, files, rounds: done.clone(), ..OutputRecord::default() }),
        )
    };
    rounds.go_on(engine, job, run.reuse.as_ref(), done, digest, |done| warn_if_unrecorded(record(done))).await
}

/// Whether the loop would run the rounds that are `done` again, on the same files.
pub fn still_stands(done: &RoundsDone, rounds: &Loop, job: &Settings, circumstances: &Circumstances) -> bool {
    let mut digest = String::new();
    for number in 1..=done.count.min(rounds.repeat) {
        let Ok(round) = rounds.round(number, job) else { return false };
        digest = circumstances.add_round(&digest, &round, job);
    }
    digest == done.digest
}
