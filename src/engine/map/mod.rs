//! Step 3: feeding splits to the mapper, and collecting what it prints.

mod combine;
mod culprit;
mod feed;
mod partition_program;
mod partly;
mod runs;
mod skip;

use std::os::unix::ffi::OsStrExt;
use std::{fs, thread};

pub use feed::read_piece;
use runs::{RunMaker, sort_into};
pub use skip::{check_skip_limit, check_some_input_is_left};

use crate::engine::bisect;
use crate::engine::plan::Split;
use crate::engine::shuffle::{Sample, SortBuffer};
use crate::engine::task::{Task, TaskOutcome};
use crate::format::record::RecordSink;
use crate::job::Partitioner;
use crate::messages::error::{Context, Result};
use crate::stage::StageEnv;

pub fn run(task: &Task<'_>, splits: &[Split]) -> Result<TaskOutcome> {
    let settings = &task.job.settings;
    let ran = run_without(task, splits, &[]);
    let failure = ran.as_ref().err().and_then(|error| bisect::suspect(&settings.map, error));
    match (failure, settings.job.skip_bad, splits) {
        (Some(failure), Some(limit), [split]) if bisect::is_last_attempt(task) => {
            run_without(task, splits, &skip::set_aside(task, split, failure, limit)?)
        }
        _ => ran,
    }
}

/// `bad` numbers the records to leave out. Under `-skipBad` a task has only one split.
fn run_without(task: &Task<'_>, splits: &[Split], bad: &[u64]) -> Result<TaskOutcome> {
    let mut outcome = match splits {
        [split] if task.job.settings.reducers == 0 => write_part(task, split, bad)?,
        [first, ..] => with_side_folder(task, || sort_output(task, splits, bad, &stages_for(task, first)))?,
        [] => TaskOutcome::default(),
    };
    outcome.report.input_bytes = splits.iter().map(Split::length).sum();
    Ok(outcome)
}

/// A mapper that writes no part may still write side files. An unused folder is not passed on.
fn with_side_folder<T>(task: &Task<'_>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if task.job.settings.output.is_none() {
        return work();
    }
    fs::create_dir_all(&task.folder).context(|| format!("cannot make {}", task.folder.display()))?;
    let done = work();
    let _ = fs::remove_dir(&task.folder);
    done
}

fn write_part(task: &Task<'_>, split: &Split, bad: &[u64]) -> Result<TaskOutcome> {
    let stages = stages_for(task, split);
    task.destination()
        .write(task.job.map_output_schema(), |part| map_split(task, split, bad, &stages, part))?;
    Ok(TaskOutcome::default())
}

/// The combiner runs in `shared`, since its input may come from several splits.
fn sort_output(task: &Task<'_>, splits: &[Split], bad: &[u64], shared: &StageEnv<'_>) -> Result<TaskOutcome> {
    let settings = &task.job.settings;
    let maker = RunMaker::new(task, shared);
    let (runs, sample) = thread::scope(|scope| {
        let mut pending = maker.pending(scope);
        let mut flush = |full: &mut SortBuffer| pending.flush(full);
        let mut sorter = maker.sorter(&mut flush);
        sorter.sample =
            matches!(settings.partitioner, Partitioner::Range).then(|| Sample::new(settings.reducers));
        for split in splits {
            let stages = stages_for(task, split);
            sorter.settle()?;
            sorter.sample.iter_mut().for_each(|sample| sample.start_split(split.index));
            sort_into(task, &stages, &mut sorter, |sink| map_split(task, split, bad, &stages, sink))?;
        }
        let (last, sample) = sorter.finish()?;
        pending.finish(last).map(|runs| (runs, sample))
    })?;
    Ok(TaskOutcome { runs, sample, bare_key: maker.bare_key(), ..TaskOutcome::default() })
}

/// Runs the mapper on one split.
fn map_split(
    task: &Task<'_>,
    split: &Split,
    bad: &[u64],
    stages: &StageEnv<'_>,
    sink: &mut (dyn RecordSink + Send),
) -> Result<u64> {
    let job = task.job;
    let mut feed = |mapper: &mut dyn RecordSink| {
        let mut mapper = skip::Without::new(bad, mapper);
        let read = split.pieces.iter().map(|piece| read_piece(job, piece, stages, &mut mapper));
        let records = read.sum::<Result<u64>>()?.saturating_sub(bad.len() as u64);
        task.count("Map input records", records);
        Ok(records)
    };
    let ran = stages.run(&job.settings.map, feed::schema(job, split)?, &mut feed, sink);
    let records = match job.settings.job.skip_bad {
        Some(_) => ran?,
        None => ran.map_err(|error| culprit::explain(task, split, stages, error))?,
    };
    if split.index == 0 {
        stages.warn_of_operators(&job.settings.map);
    }
    task.count("Map output records", records);
    Ok(records)
}

pub fn stages_for<'a>(task: &'a Task<'_>, split: &Split) -> StageEnv<'a> {
    let mut stages = task.stages(split.index, split.show(&task.job.settings.paths));
    if let Some(piece) = split.pieces.first() {
        stages.export([
            ("mapreduce.map.input.start", piece.range.start.to_string().as_bytes()),
            ("mapreduce.map.input.length", split.length().to_string().as_bytes()),
        ]);
    }
    // As in Hadoop, a split of several files names none.
    if let [piece] = &split.pieces[..] {
        let name = piece.file.name().map_or_else(|| "stdin".into(), |name| task.job.settings.uri(name));
        stages.export([("mapreduce.map.input.file", name.as_bytes())]);
    }
    stages
}
