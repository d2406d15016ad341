//! Running a chain so that its work can be kept, unless that has been done before.

use std::io::{self, Write};

use std::sync::Mutex;

use super::kept::{KeptRange, Offer};
use super::replay::{replay, verify};
use crate::engine::blocks::BlockWriter;
use crate::engine::commit::PartSink;
use crate::engine::task::Task;
use crate::format::lines::Lines;
use crate::format::record::RecordSink;

use crate::messages::error::{Error, Result};
use crate::messages::events::Event;
use crate::resume::StoreWriter;
use crate::stage::{AttemptStats, StageEnv};
use crate::storage::has_entries;
use crate::sys::sync::lock;

const OBSERVED: &str =
    "-resume observes the stages; one that needs setuid or a debugger needs -resumeWatch folders";

/// How the records came.
pub enum Produced {
    Ran(u64),
    Replayed(u64),
}

/// Gives `sink` what `run` gives it for the split or partition `number`. `run` must count in the surroundings that
/// it is given. With a `flaw`, its result is not the chain's alone, and is not kept.
pub fn run_or_replay(
    task: &Task<'_>,
    number: usize,
    flaw: Option<&str>,
    env: &StageEnv<'_>,
    sink: PartSink<'_>,
    run: impl FnOnce(&StageEnv<'_>, PartSink<'_>) -> Result<u64>,
) -> Result<Produced> {
    let (job, phase) = (task.job, task.attempt.phase);
    let keeper = job.keeper.as_ref().filter(|_| job.settings.has_processes(phase));
    let Some((keeper, store)) =
        keeper.and_then(|keeper| Some((keeper, keeper.workshop.store.as_ref().ok()?)))
    else {
        return run(env, sink).map(Produced::Ran);
    };
    let kept = task.work().kept.get(&number).cloned();
    if let Some(ranges) = kept {
        match verify(store, &ranges) {
            Some(verified) => return replay(task, env, verified, sink).map(Produced::Replayed),
            None => {
                env.emit(Event::Resumed(format!("{} runs again, since its kept work is damaged", env.input)))
            }
        }
    }

    let (stats, observation) = (Mutex::<AttemptStats>::default(), keeper.observation());
    let mut stored = store.writer();
    let mut copy = Copy {
        sink,
        blocks: BlockWriter::new(|_, parts| {
            add(&mut stored, parts);
            Ok(())
        }),
    };
    let ran = run(&env.observed(&stats, &observation), &mut copy);
    copy.blocks.end_block()?;
    let stats = std::mem::take(&mut *lock(&stats));
    let counters = stats.counters.clone();
    env.stats().add(stats);
    let is_stages = |error: &Error| matches!(error, Error::Stage(_)) && keeper.workshop.observes;
    let records = ran.map_err(|error| if is_stages(&error) { error.with_hint(OBSERVED) } else { error })?;

    let mut seen = keeper.seen(&observation, &job.launcher);
    seen.flaw = seen.flaw.or(flaw.map(Into::into));
    let finish = |stored: StoreWriter<'_>| {
        Ok(KeptRange {
            records: stored.finish()?,
            side_files: has_entries(&task.side_folder)?.then(|| store.pack(&task.side_folder)).transpose()?,
            counters,
        })
    };
    let range = stored.and_then(finish).map_err(|error| error.to_string());
    let (rank, is_first, cut_off) = {
        let work = task.work();
        (work.rank.clone(), work.range == 0, work.ranks_cut_off())
    };
    keeper.offer(Offer { phase, number, rank, is_first, cut_off, seen, range });
    Ok(Produced::Ran(records))
}

/// A full disk costs the copy, and not the job.
fn add(stored: &mut io::Result<StoreWriter<'_>>, parts: [&[u8]; 3]) {
    if let Ok(writer) = stored
        && let Err(error) = parts.iter().try_for_each(|part| writer.write_all(part))
    {
        *stored = Err(error);
    }
}

/// Passes records on, and packs them into blocks too.
struct Copy<'a, F> {
    sink: PartSink<'a>,
    blocks: BlockWriter<F>,
}

impl<F: FnMut(u64, [&[u8]; 3]) -> io::Result<()>> RecordSink for Copy<'_, F> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.blocks.record(key, value)?;
        self.sink.record(key, value)
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        self.blocks.lines(lines)?;
        self.sink.lines(lines)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
