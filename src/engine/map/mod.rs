//! Feeding splits to the mapper, and collecting what it prints.

mod combine;
mod culprit;
mod decode;
mod feed;
mod paced;
mod partition_program;
mod partly;
mod runs;
mod skip;
mod split_env;

use std::thread;

use runs::{RunMaker, sort_into};
pub use skip::{check_skip_limit, check_some_input_is_left};
use split_env::split_env;

use super::bisect;
use super::commit::PartSink;
use super::plan::Split;
use super::reuse::{Produced, run_or_replay};
use super::share::Decoded;
use super::shuffle::{Run, Sample, SharedRun, SortBuffer};
use super::task::Task;
use super::work::MapOutput;
use crate::format::record::RecordSink;
use crate::job::Partitioner;
use crate::messages::error::Result;
use crate::messages::events::TaskReport;
use crate::stage::StageEnv;

pub fn run(task: &Task<'_>, report: &mut TaskReport) -> Result<MapOutput> {
    let settings = &task.job.settings;
    let ran = Mapping { task, bad: &[], input_bytes: &mut report.input_bytes }.run();
    let failure = ran.as_ref().err().and_then(|error| bisect::suspect(&settings.map, error));
    match failure.zip(settings.job.skip_bad) {
        Some((failure, limit)) if bisect::is_last_attempt(task) => {
            // Under `-skipBad` a task has only one split.
            let split = task.work().splits()[0].clone();
            let bad = skip::set_aside(task, &split, failure, limit)?;
            report.input_bytes = 0;
            Mapping { task, bad: &bad, input_bytes: &mut report.input_bytes }.run()
        }
        _ => ran,
    }
}

/// On a node, which runs one task at a time: leaves its runs where the reducers can read them.
fn share_runs(task: &Task<'_>, runs: Vec<Run>, env: &StageEnv<'_>) -> Result<SharedRun> {
    let job = task.job;
    job.runs.reset();
    task.count("Spilled Records", runs.iter().filter(|run| run.is_in_memory()).map(|run| run.records).sum());
    job.shared_runs.write(&job.site.work_dir, &runs, job.budget.share(), &|| env.check_cancelled())
}

/// One run of a task's splits.
struct Mapping<'a> {
    task: &'a Task<'a>,
    /// The numbers of the records to leave out.
    bad: &'a [u64],
    input_bytes: &'a mut u64,
}

impl Mapping<'_> {
    fn run(mut self) -> Result<MapOutput> {
        let task = self.task;
        let share = task.work().share.clone();
        let Some(share) = share else { return self.sort_output() };
        let split = task.work().splits()[0].clone();
        let env = split_env(task, &split);
        task.write_part(&share, |part| self.map_split(0, &env, part))?;
        Ok(MapOutput::default())
    }

    /// The splits after the one that is being read may be given away at any time.
    fn split(&self, index: usize) -> Option<Split> {
        self.task.work().splits().get(index).cloned()
    }

    fn sort_output(&mut self) -> Result<MapOutput> {
        let (task, settings) = (self.task, &self.task.job.settings);
        let first = task.work().splits()[0].clone();
        // The combiner has surroundings of its own, since its input may come from several splits.
        let mut combiner_env = split_env(task, &first);
        if settings.combine.is_some() {
            combiner_env.set_side_folder(&task.extra_side_folder()?);
        }
        let maker = RunMaker::new(task, &combiner_env);
        let (runs, sample) = thread::scope(|scope| {
            let mut pending = maker.pending(scope);
            let mut flush = |full: &mut SortBuffer| pending.flush(full);
            let mut sorter = maker.sorter(&mut flush);
            if matches!(settings.partitioner, Partitioner::Range) {
                sorter.sample = Some(Sample::new(settings.reducers, settings.combine.is_some()));
            }
            let mut index = 0;
            while let Some(split) = self.split(index) {
                if index > 0 {
                    task.set_side_files_aside()?;
                }
                let env = split_env(task, &split);
                sort_into(task, &env, &mut sorter, |sink| self.map_split(index, &env, sink))?;
                index += 1;
            }
            let (last, sample) = sorter.finish()?;
            pending.finish(last).map(|runs| (runs, sample))
        })?;
        let mut output = MapOutput { runs, shared: None, sample, bare_key: maker.bare_key() };
        if task.job.site.is_node && !output.runs.is_empty() {
            output.shared = Some(share_runs(task, std::mem::take(&mut output.runs), &combiner_env)?);
        }
        Ok(output)
    }

    /// Gives `sink` the mapper's output for one of the task's splits.
    fn map_split(&mut self, index: usize, env: &StageEnv<'_>, sink: PartSink<'_>) -> Result<u64> {
        let (task, split) = (self.task, self.task.work().splits()[index].clone());
        let flaw = (!self.bad.is_empty()).then_some("-skipBad left out some of its lines");
        match run_or_replay(task, split.id().0, flaw, env, sink, |env, sink| {
            self.run_mapper(index, env, sink)
        })? {
            Produced::Ran(records) => Ok(records),
            Produced::Replayed(records) => env.progress(split.length()).map(|()| records),
        }
    }

    fn run_mapper(&mut self, index: usize, env: &StageEnv<'_>, sink: PartSink<'_>) -> Result<u64> {
        let (task, job, bad) = (self.task, self.task.job, self.bad);
        let split = task.work().splits()[index].clone();
        let mut decoded = task.work().pacing.decoded.take();
        // A range that was cut by an estimate may lie beyond the end.
        if split.pieces[0].records.start > 0 {
            let records =
                decoded.map_or_else(|| Decoded::start(&job.reading, &job.budget, &split.pieces[0]), Ok)?;
            if !records.has(split.pieces[0].records.start, env)? {
                return Ok(0);
            }
            decoded = Some(records);
        }
        let mut read = feed::ReadTally::default();
        let mut feed = |mapper: &mut dyn RecordSink| {
            // The lines to leave out have been counted, so that run is not cut.
            match task.pacer(env).filter(|_| bad.is_empty()) {
                Some(pacer) => paced::feed(task, index, pacer, decoded.take(), env, mapper, &mut read)?,
                None => feed::whole(job, &split, env, &mut skip::Without::new(bad, mapper), &mut read)?,
            }
            Ok(read.records.saturating_sub(bad.len() as u64))
        };
        let ran = env.run(&job.settings.map, feed::schema(job, &split)?, &mut feed, sink);
        // A stage may read from the file's own pages, so this waits until it has ended.
        read.check_unchanged(job)?;
        let records = match job.settings.job.skip_bad {
            Some(_) => ran?,
            None => ran.map_err(|error| culprit::explain(task, index, env, error))?,
        };
        if split.id().0 == 0 {
            env.warn_of_operators(&job.settings.map);
        }
        env.stats().counters.count("Map input records", read.records.saturating_sub(bad.len() as u64));
        env.stats().counters.count("Map output records", records);
        *self.input_bytes += read.stored_bytes;
        Ok(records)
    }
}
