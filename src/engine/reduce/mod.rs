//! Step 5: merged runs go through the reducer into a part file.

mod groups;
mod reorder;

use std::sync::Mutex;

use groups::Groups;

use crate::engine::bisect;
use crate::engine::shuffle::{KeyInterval, Merger, Segment, with_merger};
use crate::engine::task::{Task, TaskOutcome};
use crate::format::record::{Discard, RecordSink};
use crate::messages::error::Result;
use crate::stage::StageEnv;

const EMPTY_PARTITION: &str = "this partition has no records, and a reducer must take empty input too";
/// Progress is reported after this many records or bytes.
const PROGRESS_RECORDS: u64 = 1 << 16;
const PROGRESS_BYTES: u64 = 4 << 20;

pub fn run(task: &Task<'_>, segments: &[Segment], keys: &KeyInterval, input: String) -> Result<TaskOutcome> {
    let job = task.job;
    let (chain, schema) = (&job.settings.reduce, job.map_output_schema());
    let stages = task.stages(task.attempt.task, input);
    let mut groups = Groups::default();
    let records = with_merger(
        segments.to_vec(),
        keys,
        job.budget.share(),
        task.threads,
        &|| stages.progress(0),
        |merger| {
            task.destination().write(chain.output(schema), |part| {
                if merger.peek().is_some() {
                    let mut feed = |reducer: &mut dyn RecordSink| match job.settings.variation.value_order {
                        None => feed(merger, &mut groups, &stages, reducer),
                        Some(order) => reorder::feed(merger, order, reducer),
                    };
                    return stages.run(chain, schema, &mut feed, part);
                }
                // Many reducers print a junk last group when they get no input, so Hadoop keeps only the exit status.
                stages
                    .run(chain, schema, &mut |_| Ok(0), &mut Discard)
                    .map_err(|error| error.with_hint(EMPTY_PARTITION))?;
                stages.tally().counters = Default::default();
                Ok(0)
            })
        },
    )
    .map_err(|error| {
        bisect::by_key(task, &stages, chain, error, &mut |sink| {
            feed_again(task, segments, keys, &stages, sink)
        })
    })?;
    if task.attempt.task == 0 {
        stages.warn_of_operators(chain);
    }
    task.count("Reduce input groups", groups.count);
    task.count("Reduce input records", groups.records);
    task.count("Reduce output records", records);
    let mut outcome = TaskOutcome::default();
    outcome.report.input_bytes = groups.bytes;
    outcome.report.hottest_keys = groups.hottest();
    Ok(outcome)
}

/// Merges the partition once more, for a search.
fn feed_again(
    task: &Task<'_>,
    segments: &[Segment],
    keys: &KeyInterval,
    stages: &StageEnv<'_>,
    sink: &mut dyn RecordSink,
) -> Result<u64> {
    let tally = Mutex::default();
    let stages = stages.quiet(&tally);
    with_merger(
        segments.to_vec(),
        keys,
        task.job.budget.share(),
        task.threads,
        &|| stages.progress(0),
        |merger| feed(merger, &mut Groups::default(), &stages, sink),
    )
}

fn feed(
    merger: &mut Merger,
    groups: &mut Groups,
    stages: &StageEnv<'_>,
    reducer: &mut dyn RecordSink,
) -> Result<u64> {
    let (mut reported_records, mut reported_bytes) = (0, 0);
    while let Some((record, ties)) = merger.peek() {
        groups.add(record, ties);
        record.pass_to(reducer)?;
        merger.pop()?;
        if groups.records - reported_records >= PROGRESS_RECORDS
            || groups.bytes - reported_bytes >= PROGRESS_BYTES
        {
            stages.progress(groups.records - reported_records)?;
            (reported_records, reported_bytes) = (groups.records, groups.bytes);
        }
    }
    stages.progress(groups.records - reported_records)?;
    Ok(groups.records)
}
