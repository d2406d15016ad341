//! One attempt at a task, while it runs.

mod sending;

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use sending::send_files;

use super::blocks::BlockWriter;
use super::commit::PartSink;
use super::context::JobContext;
use super::reuse::Keeper;
use super::share::{Board, Pacer};
use super::work::{PartOutput, PartShare, TaskFiles, TaskInput, Work};
use crate::job::Cutting;
use crate::messages::error::{Context, Result};
use crate::messages::events::{Attempt, Event, Phase};
use crate::resume::Seen;
use crate::stage::{AttemptStats, Holder, Observation, StageEnv};
use crate::storage::has_entries;
use crate::storage::{create_private, if_present, remove_all};
use crate::sys;
use crate::sys::sync::lock;

/// What a runner gives a task to run with.
#[derive(Clone)]
pub struct Means {
    /// The threads that it may keep busy.
    pub threads: usize,
    /// Its number among this machine's workers.
    pub worker: Option<usize>,
    /// Where it can give work to idle workers.
    pub board: Option<Arc<Board>>,
}

pub struct Task<'a> {
    pub job: &'a JobContext,
    pub attempt: Attempt,
    pub means: &'a Means,
    pub stats: Mutex<AttemptStats>,
    /// As it was last cut.
    work: &'a Mutex<Work>,
    /// Its stages' side files go here. Its other files have this name too, with an ending.
    pub side_folder: PathBuf,
    /// The side folders of processes that must not share one with those that came later.
    other_side_folders: Mutex<Vec<PathBuf>>,
    observation: Option<Observation<'a>>,
    part: Mutex<Option<PartOutput>>,
    has_room: Box<dyn Fn(Holder, usize) -> bool + Sync + 'a>,
    emit: Box<dyn Fn(Event) + Sync + 'a>,
}

const PART_FOLDER: &str = "part";
const WAITING_FILE: &str = "records";
const SKIPPED_FILE: &str = "skipped";

impl<'a> Task<'a> {
    pub fn new(job: &'a JobContext, work: &'a Mutex<Work>, attempt: Attempt, means: &'a Means) -> Self {
        // A requeued cluster job repeats its attempt's number.
        let name = format!("{}-{}-{:012x}", attempt.phase, attempt.task, sys::random() >> 16);
        let holding = job.budget.long_records().holding();
        Self {
            job,
            attempt,
            means,
            work,
            stats: Mutex::default(),
            side_folder: job.site.work_dir.join(name),
            other_side_folders: Mutex::default(),
            observation: job.keeper.as_ref().map(Keeper::observation),
            part: Mutex::default(),
            has_room: Box::new(move |holder, length| holding.try_hold(holder, length)),
            emit: Box::new(|event| job.events.emit(event)),
        }
    }

    pub fn work(&self) -> MutexGuard<'a, Work> {
        lock(self.work)
    }

    /// The surroundings for the stages of the split or partition `number`.
    pub fn stage_env(&self, number: usize, input: String) -> StageEnv<'_> {
        let job = self.job;
        let mut env = StageEnv::new(
            &job.launcher,
            self.attempt,
            job.budget.workers(),
            &self.stats,
            &job.cancel,
            &self.emit,
        );
        let (own, id) = (Attempt { task: number, ..self.attempt }, &job.events.label.id);
        (env.input, env.has_room) = (input, &*self.has_room);
        env.observation = self.observation.as_ref();
        env.set_side_folder(&self.side_folder);
        env.export([
            ("mapreduce.task.id", own.task_id(id).as_bytes()),
            ("mapreduce.task.attempt.id", own.id(id).as_bytes()),
            ("mapreduce.task.ismap", (own.phase == Phase::Map).to_string().as_bytes()),
            ("mapreduce.task.partition", number.to_string().as_bytes()),
        ]);
        if let Some(worker) = self.means.worker {
            env.export([("STREAMRUN_WORKER", worker.to_string().as_bytes())]);
        }
        env
    }

    pub fn count(&self, name: &str, amount: u64) {
        lock(&self.stats).counters.count(name, amount);
    }

    /// None if its input is not to be cut while it runs.
    pub fn board(&self) -> Option<&'a Arc<Board>> {
        self.means.board.as_ref().filter(|_| self.job.settings.cutting(self.attempt.phase) != Cutting::Never)
    }

    pub fn pacer<'e>(&'e self, env: &'e StageEnv<'e>) -> Option<Pacer<'e>> {
        let work = self.work();
        Some(Pacer::new(self.board()?, work.rank.clone(), &work.pacing, env))
    }

    /// The task for `tail`, which has been taken off the end of this one's input.
    pub fn cut_off(&self, tail: TaskInput, bite: u64) -> Work {
        let mut work = self.work().cut_off(tail, self.job.next_range());
        work.pacing.first_bite = bite;
        work
    }

    /// Starts the tasks that were cut off, which come last first.
    pub fn offer(&self, tails: Vec<Work>) {
        for (tail, board) in tails.into_iter().rev().zip(self.means.board.iter().cycle()) {
            board.enqueue(tail, None);
        }
    }

    /// Adds the records that `produce` gives to the task's part, and returns their number as it does.
    ///
    /// A part's first range writes it. The others, and on a node any part that another range or stdout needs,
    /// leave their records for the coordinator.
    pub fn write_part(
        &self,
        share: &PartShare,
        produce: impl FnOnce(PartSink<'_>) -> Result<u64>,
    ) -> Result<u64> {
        let job = self.job;
        let is_printed = job.settings.output.is_none();
        if !share.is_first || (job.site.is_node && (is_printed || share.next.is_some())) {
            return self.leave_records(produce);
        }
        // The ranges that come after this one are compressed by the same threads.
        let threads = self.means.threads.max(job.parts().map_or(1, |parts| job.workers() / parts.max(1)));
        let mut part = job.open_part(share.part, self.side_folder.with_extension(PART_FOLDER), threads)?;
        let records = part.write(produce)?;
        let is_cut = self.work().share.as_ref().is_some_and(|now| now.next.is_some());
        *lock(&self.part) = Some(if is_cut || is_printed {
            PartOutput::Begun(part)
        } else {
            PartOutput::Whole(part.finish()?)
        });
        Ok(records)
    }

    fn leave_records(&self, produce: impl FnOnce(PartSink<'_>) -> Result<u64>) -> Result<u64> {
        let path = self.side_folder.with_extension(WAITING_FILE);
        let action = || format!("cannot keep records in {}", path.display());
        let mut file = BufWriter::with_capacity(32 << 10, create_private(&path).context(action)?);
        let mut blocks = BlockWriter::new(|_, parts: [&[u8]; 3]| {
            Ok(parts.iter().try_for_each(|part| file.write_all(part)).context(action)?)
        });
        let records = produce(&mut blocks)?;
        blocks.end_block()?;
        file.flush().context(action)?;
        *lock(&self.part) = Some(PartOutput::Waiting(path.into(), records));
        Ok(records)
    }

    pub fn skipped_file(&self) -> PathBuf {
        self.side_folder.with_extension(SKIPPED_FILE)
    }

    pub fn begin(&self) -> Result<()> {
        self.make_side_folder(&self.side_folder)
    }

    /// Many stages take it for granted.
    fn make_side_folder(&self, folder: &Path) -> Result<()> {
        if self.job.settings.output.is_none() {
            return Ok(());
        }
        fs::create_dir_all(folder).context(|| format!("cannot make {}", folder.display()))
    }

    fn next_side_folder(&self) -> PathBuf {
        let mut others = lock(&self.other_side_folders);
        let folder = self.side_folder.with_extension(format!("side-{}", others.len()));
        others.push(folder.clone());
        folder
    }

    /// For a process that runs beside the task's others.
    pub fn extra_side_folder(&self) -> Result<PathBuf> {
        let folder = self.next_side_folder();
        self.make_side_folder(&folder).map(|()| folder)
    }

    /// Leaves the side folder empty, so that the next split's mapper cannot replace a file of this one's.
    pub fn set_side_files_aside(&self) -> Result<()> {
        let action = || format!("cannot move {}", self.side_folder.display());
        if has_entries(&self.side_folder).context(action)? {
            fs::rename(&self.side_folder, self.next_side_folder()).context(action)?;
            self.begin()?;
        }
        Ok(())
    }

    /// What its processes used, but for those whose work is kept.
    pub fn seen(&self) -> Option<Seen> {
        let observation = self.observation.as_ref().filter(|observation| observation.has_processes())?;
        Some(self.job.keeper.as_ref()?.seen(observation, &self.job.launcher))
    }

    /// Removes all that it has written.
    pub fn undo(&self) -> Result<()> {
        *lock(&self.part) = None;
        let own = ["", PART_FOLDER, WAITING_FILE, SKIPPED_FILE]
            .map(|ending| self.side_folder.with_extension(ending));
        for path in own.into_iter().chain(std::mem::take(&mut *lock(&self.other_side_folders))) {
            if_present(remove_all(&path)).context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    /// What it leaves, now that it has succeeded. An unused side folder is not passed on.
    pub fn files(&self) -> Result<TaskFiles> {
        let is_used = |folder: &PathBuf| {
            fs::remove_dir(folder).is_err_and(|error| error.kind() != std::io::ErrorKind::NotFound)
        };
        let side_folders =
            lock(&self.other_side_folders).clone().into_iter().chain([self.side_folder.clone()]);
        let has_skipped = self.job.settings.job.skip_bad.is_some() && self.skipped_file().try_exists()?;
        let mut files = TaskFiles {
            part: self.work().share.clone().zip(lock(&self.part).take()),
            side_folders: side_folders.filter(is_used).map(Into::into).collect(),
            skipped: has_skipped.then(|| self.skipped_file().into()),
            sent: Vec::new(),
        };
        send_files(self.job, &mut files).map(|()| files)
    }
}
