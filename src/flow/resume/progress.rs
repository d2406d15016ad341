//! Letting a loop go on from its last finished round, which has a record beside it in scratch space.

use std::sync::Arc;

use super::fingerprint::{Circumstances, Fingerprint};
use super::store::{OutputRecord, RecordFolder, list_output, warn_if_unrecorded};
use crate::flow::rounds::{Loop, RoundsDone, round_folder};
use crate::job::Settings;
use crate::messages::error::Result;
use crate::runner::{Engine, blocking};
use crate::storage::{Location, Stores};

/// `now` is the fingerprint of `job`, if it has one.
pub async fn run_rounds(
    rounds: &Loop,
    job: &Arc<Settings>,
    now: Option<&Fingerprint>,
    circumstances: &Circumstances,
    engine: &Engine,
) -> Result<RoundsDone> {
    let (place, records) = (Location::local(&rounds.folder), RecordFolder::at(rounds.folder.join("records")));
    let list = |done: &RoundsDone| list_output(&round_folder(&rounds.folder, done.count), &Stores::default());
    let mut done = RoundsDone::default();
    if let (Some(record), Some(now)) = (records.read(&place)?, now)
        && record.fingerprint.is_some_and(|then| then.still_holds(now))
        && list(&record.rounds)? == Some(record.files)
        && still_stands(&record.rounds, rounds, job, now, circumstances)
    {
        done = record.rounds;
    }
    let digest = async |so_far: String, round: Arc<Settings>| {
        let (now, circumstances) = (now.cloned(), circumstances.clone());
        let added = blocking(move || Ok(now.map(|now| now.add_round(&so_far, &round, &circumstances))));
        added.await.ok().flatten().unwrap_or_default()
    };
    let record = |done: &RoundsDone| {
        let fingerprint = now.map(|now| now.clone().without_written_files(&circumstances.key));
        let files = list(done)?.unwrap_or_default();
        records.write(
            &place,
            Some(&OutputRecord { fingerprint, files, rounds: done.clone(), ..OutputRecord::default() }),
        )
    };
    rounds.go_on(engine, job, done, digest, |done| warn_if_unrecorded(record(done))).await
}

/// Whether the loop would run the rounds that are `done` again, on the same files.
pub fn still_stands(
    done: &RoundsDone,
    rounds: &Loop,
    job: &Settings,
    now: &Fingerprint,
    circumstances: &Circumstances,
) -> bool {
    let mut digest = String::new();
    for number in 1..=done.count.min(rounds.repeat) {
        let Ok(round) = rounds.round(number, job) else { return false };
        digest = now.add_round(&digest, &round, circumstances);
    }
    digest == done.digest
}
