//! Merged runs go through the reducer into a part.

mod feed;
mod groups;
mod partition_keys;
mod reorder;

use std::sync::Mutex;

use feed::Feeder;

use super::bisect;
use super::commit::{PartId, PartSink};
use super::reuse::{Produced, run_or_replay};
use super::shuffle::{Merger, SortedInput, with_merger};
use super::task::Task;
use super::work::TaskInput;
use crate::format::record::{Discard, RecordSink};
use crate::messages::counters::FRAMEWORK;
use crate::messages::error::Result;
use crate::messages::events::{Phase, TaskReport};
use crate::stage::{Holder, StageEnv};

/// Small beside the process itself, and enough to merge 4,000 runs in one pass.
const LEAST_MERGE_MEMORY: usize = 4 << 20;
const EMPTY_PARTITION: &str = "this partition has no records, and a reducer must take empty input too";

pub fn run(task: &Task<'_>, part: PartId, input: SortedInput, report: &mut TaskReport) -> Result<()> {
    let (shown, share) = {
        let work = task.work();
        (work.show(&task.job.settings), work.share.clone())
    };
    let Some(share) = share else { unreachable!("a partition goes to a part") };
    let env = task.stage_env(part.0, shown);
    let write = |sink: PartSink<'_>| match run_or_replay(task, part.0, None, &env, sink, |env, sink| {
        run_reducer(task, part, input, env, sink, report)
    })? {
        Produced::Ran(records) => Ok(records),
        Produced::Replayed(records) => {
            let fed = env.stats().counters.get(FRAMEWORK, "Reduce input records");
            env.progress(fed.unwrap_or_default() as u64).map(|()| records)
        }
    };
    task.write_part(&share, write).map(drop)
}

fn run_reducer(
    task: &Task<'_>,
    part: PartId,
    mut input: SortedInput,
    env: &StageEnv<'_>,
    sink: PartSink<'_>,
    report: &mut TaskReport,
) -> Result<u64> {
    let chain = &task.job.settings.reduce;
    env.make_room(Holder::Input, input.longest_record())?;
    if task.board().is_some() {
        input = input.exact()?;
    }
    let mut feeder = Feeder::new(task, part, input.clone(), env);
    let settings = &task.job.settings;
    if task.board().is_none() && settings.reduce_attempts == 1 && !settings.job.bisect {
        input = input.for_last_reading();
    }
    let records = merge(task, input, env, |merger| reduce(task, env, &mut feeder, merger, sink))
        .map_err(|error| bisect::by_key(task, env, chain, error, &mut |sink| feed_again(task, env, sink)))?;
    if part.0 == 0 {
        env.warn_of_operators(chain);
    }
    let (groups, counters) = (feeder.groups, &mut env.stats().counters);
    counters.count("Reduce input groups", groups.count);
    counters.count("Reduce input records", groups.records);
    counters.count("Reduce output records", records);
    report.input_bytes = groups.bytes;
    report.hottest_keys = groups.hottest();
    Ok(records)
}

fn merge(
    task: &Task<'_>,
    input: SortedInput,
    env: &StageEnv<'_>,
    consume: impl FnOnce(&mut Merger) -> Result<u64>,
) -> Result<u64> {
    let (job, workers) = (task.job, task.means.threads);
    // A reducer's process needs one of the cores.
    let threads = workers - usize::from(job.settings.has_processes(Phase::Reduce));
    with_merger(
        input,
        (job.budget.share() * workers).max(LEAST_MERGE_MEMORY),
        threads,
        &|| env.progress(0),
        consume,
    )
}

fn reduce(
    task: &Task<'_>,
    env: &StageEnv<'_>,
    feeder: &mut Feeder<'_>,
    merger: &mut Merger,
    part: PartSink<'_>,
) -> Result<u64> {
    let (settings, schema) = (&task.job.settings, task.job.map_output_schema());
    if merger.peek().is_none() {
        // Many reducers print a junk last group when they get no input, so Hadoop keeps only the exit status.
        env.run(&settings.reduce, schema, &mut |_| Ok(0), &mut Discard)
            .map_err(|error| error.with_hint(EMPTY_PARTITION))?;
        env.stats().counters = Default::default();
        return Ok(0);
    }
    let mut feed = |reducer: &mut dyn RecordSink| match settings.variation.value_order {
        None => feeder.feed(merger, task.pacer(env), reducer),
        Some(order) => reorder::feed(merger, order, reducer),
    };
    env.run(&settings.reduce, schema, &mut feed, part)
}

/// Merges the range once more, as it was last cut, for a search.
fn feed_again(task: &Task<'_>, env: &StageEnv<'_>, sink: &mut dyn RecordSink) -> Result<u64> {
    let TaskInput::Partition(part, input) = task.work().input.clone() else { return Ok(0) };
    let stats = Mutex::default();
    let env = env.quiet(&stats);
    let mut feeder = Feeder::new(task, part, input.clone(), &env);
    merge(task, input, &env, |merger| feeder.feed(merger, None, sink))
}
