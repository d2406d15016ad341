//! Step 5: merged runs go through the reducer into a part file.

mod groups;

use groups::Groups;

use crate::error::Result;
use crate::format::record::{Discard, RecordSink};
use crate::shuffle::{KeyRange, Merger, Segment, with_merger};
use crate::stage::Stages;
use crate::task::{Task, TaskOutcome};

/// Progress is reported after this many records or bytes.
const PROGRESS_RECORDS: u64 = 1 << 16;
const PROGRESS_BYTES: u64 = 4 << 20;

pub fn run(task: &Task<'_>, segments: &[Segment], keys: &KeyRange, input: String) -> Result<TaskOutcome> {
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
                    return stages.run(
                        chain,
                        schema,
                        &mut |reducer| feed(merger, &mut groups, &stages, reducer),
                        part,
                    );
                }
                // Many reducers print a junk last group when they get no input, so Hadoop keeps only the exit status.
                stages.run(chain, schema, &mut |_| Ok(0), &mut Discard)?;
                stages.tally().counters = Default::default();
                Ok(0)
            })
        },
    )?;
    task.count("Reduce input groups", groups.count);
    task.count("Reduce input records", groups.records);
    task.count("Reduce output records", records);
    let mut outcome = TaskOutcome::default();
    outcome.report.input_bytes = groups.bytes;
    outcome.report.hottest_keys = groups.hottest();
    Ok(outcome)
}

fn feed(
    merger: &mut Merger,
    groups: &mut Groups,
    stages: &Stages<'_>,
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
