//! Making each phase's tasks. Work that may be cut is shared evenly here, before anything is measured.

use std::sync::Arc;

use super::commit::PartId;
use super::context::JobContext;
use super::crew::Tasks;
use super::plan::{Split, Splits, allot, batches, cut_evenly, join_neighbours, pipe_arrivals, pipe_splits};
use super::rank::Rank;
use super::reuse::{Found, look_up_partitions, look_up_splits};
use super::shuffle::{KeyInterval, Run, SortedInput};
use super::work::{Pacing, TaskInput, Work};
use crate::job::{Cutting, Partitioner};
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
        Self { job: job.clone(), cutting, workers }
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
        Ok(Tasks { phase, count: None, may_block: true, work: Box::new(work) })
    }

    fn map_work(&self, splits: Vec<Split>, first_rank: usize, mut kept: Found) -> Result<Vec<Work>> {
        let job = &self.job;
        let batches = match job.keeper.is_some() && self.cutting != Cutting::Never {
            true => splits.into_iter().map(|split| vec![split]).collect(),
            false => batches(&job.settings, splits, self.workers),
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

    /// `boundaries` are those of range partitions.
    pub fn reduce_tasks(self, runs: Vec<Run>, boundaries: Vec<Vec<u8>>) -> Result<Tasks> {
        let reducers = self.job.settings.reducers;
        let is_ranged = matches!(self.job.settings.partitioner, Partitioner::Range);
        let pacing = self.pacing(runs.iter().map(Run::length).sum());
        let input_of = move |partition| partition_input(&runs, is_ranged.then_some(&boundaries), partition);
        let mut kept = look_up_partitions(&self.job, &input_of)?;
        let longest = if self.job.stdout.is_some() { LONGEST_PRINTED_RANGE } else { u64::MAX };
        // With partitions enough for all workers, only takeovers cut them.
        let lengths: Vec<_> =
            (0..reducers).filter(|_| reducers < self.workers).map(|part| input_of(part).length()).collect();
        let counts = self.allot(&lengths, longest);
        let may_block =
            counts.iter().any(|count| *count > 1) || (self.cutting != Cutting::Never && longest < u64::MAX);
        let work = (0..reducers).flat_map(move |partition| {
            let input = input_of(partition);
            let count = counts.get(partition).copied().unwrap_or(input.length().div_ceil(longest) as usize);
            each_of(self.reduce_work(
                PartId(partition),
                input,
                count,
                &pacing,
                kept.remove_entry(&partition).into_iter().collect(),
            ))
        });
        Ok(Tasks { phase: Phase::Reduce, count: Some(reducers), may_block, work: Box::new(work) })
    }

    fn reduce_work(
        &self,
        part: PartId,
        mut input: SortedInput,
        count: usize,
        pacing: &Pacing,
        kept: Found,
    ) -> Result<Vec<Work>> {
        let mut tails = Vec::new();
        if let Some(cutter) =
            self.job.group_cutter().filter(|_| count > 1 && kept.is_empty() && self.cutting != Cutting::Never)
        {
            input = input.exact()?;
            let each = input.length() / count as u64;
            tails = cutter.cut(&mut input, count - 1, each)?;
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

fn partition_input(runs: &[Run], boundaries: Option<&Vec<Vec<u8>>>, partition: usize) -> SortedInput {
    let mut keys = KeyInterval::default();
    let segments = match boundaries {
        None => runs.iter().filter_map(|run| run.partition(partition as u32)).collect(),
        Some(boundaries) if partition <= boundaries.len() => {
            keys.from = boundaries[..partition].last().cloned().unwrap_or_default();
            keys.to = boundaries.get(partition).cloned();
            runs.iter().filter_map(|run| run.around(&keys)).collect()
        }
        Some(_) => Vec::new(),
    };
    SortedInput { segments, keys }
}
