//! Making each phase's tasks. Work that may be cut is shared evenly here, before anything is measured.

use std::sync::Arc;

use super::commit::PartId;
use super::context::JobContext;
use super::crew::Tasks;
use super::partitions::{Partitions, Runs};
use super::plan::{Split, Splits, allot, batches, cut_evenly, join_neighbours, pipe_arrivals, pipe_splits};
use super::rank::Rank;
use super::reuse::{Found, look_up_partitions, look_up_splits};
use super::shuffle::KeyInterval;
use super::work::{Pacing, TaskInput, Work};
use crate::job::Cutting;
use crate::messages::error::Result;
use crate::messages::events::Phase;

/// streamrun's own code is through with less than this before another range has started.
const LEAST_OWN_RANGE: u64 = 4 << 20;
/// A failure loses a whole range.
const LONGEST_RANGE: u64 = 4 << 30;
/// What a range prints may have to wait in `$TMPDIR`.
const LONGEST_PRINTED_RANGE: u64 = 64 << 20;
/// What is in a pipe cannot be taken back, so a stage gets its share in at least this many bites.
const BITES_PER_SHARE: u64 = 256;

/// How one phase's work is to be shared out.
#[derive(Clone)]
pub struct Sharing {
    job: Arc<JobContext>,
    cutting: Cutting,
    workers: usize,
    is_local: bool,
}

impl Sharing {
    pub fn new(job: &Arc<JobContext>, phase: Phase, width: usize, is_local: bool) -> Self {
        let workers = job.settings.variation.ranges.unwrap_or(width);
        let cutting = match job.settings.cutting(phase) {
            // A cluster's ranges would only bring more work to the one process that joins them.
            Cutting::OwnCode if !is_local => Cutting::Never,
            _ if workers == 1 && phase == Phase::Reduce => Cutting::Never,
            cutting => cutting,
        };
        Self { job: job.clone(), cutting, workers, is_local }
    }

    fn allot(&self, lengths: &[u64], most: u64) -> Vec<usize> {
        match self.cutting {
            Cutting::Never => vec![1; lengths.len()],
            Cutting::OwnCode => allot(lengths, self.workers, LEAST_OWN_RANGE, most),
            Cutting::Stated => allot(lengths, self.workers, 1, most),
        }
    }

    /// For a phase of `bytes` in all.
    fn pacing(&self, bytes: u64) -> Pacing {
        let bite = if self.cutting == Cutting::Stated {
            bytes / self.workers as u64 / BITES_PER_SHARE
        } else {
            u64::MAX
        };
        Pacing { largest_bite: bite, first_bite: bite, ..Pacing::default() }
    }

    /// `whole`, and then a task for each of its `tails`, which come last first.
    fn ranges(&self, mut whole: Work, tails: impl Iterator<Item = TaskInput>) -> Vec<Work> {
        let mut ranges: Vec<_> = tails.map(|tail| whole.cut_off(tail, self.job.next_range())).collect();
        ranges.push(whole);
        ranges.reverse();
        ranges
    }

    pub fn map_tasks(self, splits: Splits) -> Result<Tasks> {
        let (job, phase) = (self.job.clone(), Phase::Map);
        let settings = &job.settings;
        // Work is kept by split, so under `-resume` a process ends with its own.
        let runs_on = self.cutting == Cutting::Stated && settings.reducers > 0 && job.keeper.is_none();
        let arriving: Box<dyn Iterator<Item = Result<Split>> + Send> =
            match (splits, job.reading.stdin.clone()) {
                (Splits::Known(splits), _) => {
                    let splits =
                        if runs_on { join_neighbours(splits, settings.combine_files) } else { splits };
                    let kept = look_up_splits(&job, &splits)?;
                    let work = self.map_work(splits, 0, kept)?;
                    let count = Some(work.iter().filter(|work| work.range == 0).count());
                    return Ok(Tasks {
                        phase,
                        count,
                        may_block: false,
                        shared_runs: Arc::default(),
                        work: Box::new(work.into_iter().map(Ok)),
                    });
                }
                (Splits::Piped, Some(stdin)) if runs_on => {
                    Box::new(pipe_arrivals(job.reading.clone(), stdin, self.workers))
                }
                (Splits::Piped, Some(stdin)) => Box::new(pipe_splits(stdin, settings.split_size)),
                (Splits::Piped, None) => Box::new(std::iter::empty()),
            };
        let work = arriving.enumerate().flat_map(move |(index, split)| {
            let work = split.and_then(|split| {
                // Once there are splits enough for all workers, only takeovers cut them.
                let is_one_of_many = !runs_on && index >= self.workers;
                let workers = if is_one_of_many { 1 } else { self.workers };
                Self { workers, ..self.clone() }.map_work(vec![split], index, Found::new())
            });
            each_of(work)
        });
        Ok(Tasks { phase, count: None, may_block: true, shared_runs: Arc::default(), work: Box::new(work) })
    }

    fn map_work(&self, splits: Vec<Split>, first_rank: usize, mut kept: Found) -> Result<Vec<Work>> {
        let job = &self.job;
        let batches = match job.keeper.is_some() && self.cutting != Cutting::Never {
            true => splits.into_iter().map(|split| vec![split]).collect(),
            false => batches(&job.settings, splits, self.workers, self.is_local),
        };
        let length = |split: &Split| if kept.contains_key(&split.id().0) { 0 } else { split.length() };
        let lengths: Vec<u64> = batches.iter().map(|batch| batch.iter().map(length).sum()).collect();
        let (counts, pacing) = (self.allot(&lengths, LONGEST_RANGE), self.pacing(lengths.iter().sum()));
        let mut all = Vec::new();
        for (index, (mut batch, count)) in batches.into_iter().zip(counts).enumerate() {
            let (mut tails, mut ranges_owed) = (Vec::new(), 0);
            if count > 1
                && let [only] = &batch[..]
            {
                batch = cut_evenly(&job.reading, only.clone(), count)?;
                tails = batch.split_off(1);
                ranges_owed = if tails.is_empty() { count.min(self.workers) - 1 } else { 0 };
            }
            let part = (job.settings.reducers == 0).then(|| PartId(batch[0].id().0));
            let its_kept = batch.iter().filter_map(|split| kept.remove_entry(&split.id().0)).collect();
            let mut whole = Work::new(TaskInput::Splits(batch), Rank::planned(first_rank + index), part);
            (whole.pacing, whole.kept) = (Pacing { ranges_owed, ..pacing.clone() }, its_kept);
            all.extend(self.ranges(whole, tails.into_iter().rev().map(|tail| TaskInput::Splits(vec![tail]))));
        }
        Ok(all)
    }

    pub fn reduce_tasks(self, partitions: Partitions) -> Result<Tasks> {
        let reducers = self.job.settings.reducers;
        let pacing = self.pacing(partitions.runs.length());
        let mut kept = look_up_partitions(&self.job, &|partition| partitions.input(partition, false))?;
        let is_cut = self.cutting != Cutting::Never;
        let longest = (is_cut && self.job.stdout.is_some()).then_some(LONGEST_PRINTED_RANGE);
        // With partitions enough for all workers, only takeovers cut them.
        let mut lengths = Vec::new();
        for partition in (0..reducers).filter(|_| is_cut && reducers < self.workers) {
            lengths.push(partitions.input(partition, false)?.length());
        }
        let counts = self.allot(&lengths, longest.unwrap_or(u64::MAX));
        let may_block = counts.iter().any(|count| *count > 1) || longest.is_some();
        let shared_runs =
            if let Runs::Shared(runs) = &partitions.runs { runs.clone() } else { Arc::default() };
        let mut work_of = move |partition| {
            let count = match (counts.get(partition), longest) {
                (Some(count), _) => *count,
                (None, Some(longest)) => {
                    partitions.input(partition, false)?.length().div_ceil(longest) as usize
                }
                (None, None) => 1,
            };
            let kept = kept.remove_entry(&partition).into_iter().collect();
            self.reduce_work(&partitions, PartId(partition), count, &pacing, kept)
        };
        let work = Box::new((0..reducers).flat_map(move |partition| each_of(work_of(partition))));
        Ok(Tasks { phase: Phase::Reduce, count: Some(reducers), may_block, shared_runs, work })
    }

    fn reduce_work(
        &self,
        partitions: &Partitions,
        part: PartId,
        count: usize,
        pacing: &Pacing,
        kept: Found,
    ) -> Result<Vec<Work>> {
        let (mut input, mut tails) = (partitions.for_task(part.0)?, Vec::new());
        if let Some(cutter) = self.job.group_cutter().filter(|_| count > 1 && kept.is_empty()) {
            input = partitions.input(part.0, true)?.exact()?;
            let each = input.length() / count as u64;
            tails = cutter.cut(&mut input, count - 1, each)?;
            if !self.is_local {
                // A node is told only the keys of its range.
                input.keys = partitions.keys(part.0);
                for tail in &mut tails {
                    let to = input.keys.to.replace(tail.start.clone());
                    tail.input.keys = KeyInterval { from: tail.start.clone(), to };
                }
            }
        }
        let mut whole = Work::new(TaskInput::Partition(part, input), Rank::planned(part.0), Some(part));
        (whole.pacing, whole.kept) = (pacing.clone(), kept);
        Ok(self.ranges(whole, tails.into_iter().map(|tail| TaskInput::Partition(part, tail.input))))
    }
}

fn each_of(work: Result<Vec<Work>>) -> Vec<Result<Work>> {
    match work {
        Ok(work) => work.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }
}
