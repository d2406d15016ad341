//! What a task is told, and what it gives back. Both can cross to another host.

use std::ffi::OsString;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::commit::{Part, PartId, SentFile, Written};
use super::plan::Split;
use super::rank::Rank;
use super::reuse::Found;
use super::share::Decoded;
use super::shuffle::{Run, Sample, SharedRun, SortedInput};
use crate::job::Settings;
use crate::messages::events::{Attempt, Phase, TaskReport};
use crate::resume::Seen;

/// Where a task's records go in a part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartShare {
    pub part: PartId,
    pub is_first: bool,
    /// The range whose records follow, unless the part ends here.
    pub next: Option<Rank>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TaskInput {
    /// Neighbouring splits, each with a mapper process of its own.
    Splits(Vec<Split>),
    Partition(PartId, SortedInput),
}

/// How a task that may be cut feeds its stages.
#[derive(Clone, Debug, Default)]
pub struct Pacing {
    /// The most bytes to hand a stage at once, and how many at first.
    pub largest_bite: u64,
    pub first_bite: u64,
    /// How many even ranges it is to cut off at once, since that could not be done before it was decoded.
    pub ranges_owed: usize,
    /// The records of its first piece, if another task has begun to decode them.
    pub decoded: Option<Arc<Decoded>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub input: TaskInput,
    pub rank: Rank,
    /// As [`Attempt::range`].
    pub range: u32,
    /// None if its records go to the shuffle.
    pub share: Option<PartShare>,
    #[serde(skip)]
    pub pacing: Pacing,
    /// What earlier runs have made of its splits or its partition.
    pub kept: Found,
    cuts: u32,
}

impl Work {
    /// A whole batch of splits or a whole partition.
    pub fn new(input: TaskInput, rank: Rank, part: Option<PartId>) -> Self {
        let share = part.map(|part| PartShare { part, is_first: true, next: None });
        Self { input, rank, range: 0, share, pacing: Pacing::default(), kept: Found::new(), cuts: 0 }
    }

    /// The task for `tail`, which has been taken off the end of this one's input.
    pub fn cut_off(&mut self, tail: TaskInput, range: u32) -> Self {
        self.cuts += 1;
        let rank = self.rank.of_cut(self.cuts);
        let share = self.share.as_mut().map(|own| PartShare {
            part: own.part,
            is_first: false,
            next: own.next.replace(rank.clone()),
        });
        let pacing = Pacing { ranges_owed: 0, decoded: None, ..self.pacing };
        Self { input: tail, rank, range, share, pacing, kept: Found::new(), cuts: 0 }
    }

    pub fn ranks_cut_off(&self) -> Vec<Rank> {
        (1..=self.cuts).map(|cut| self.rank.of_cut(cut)).collect()
    }

    pub fn attempt(&self, earlier: u32) -> Attempt {
        let (phase, task) = match &self.input {
            TaskInput::Splits(splits) => (Phase::Map, splits[0].id().0),
            TaskInput::Partition(part, _) => (Phase::Reduce, part.0),
        };
        Attempt { phase, task, number: self.range * Attempt::MOST + earlier }
    }

    pub fn splits(&mut self) -> &mut Vec<Split> {
        match &mut self.input {
            TaskInput::Splits(splits) => splits,
            TaskInput::Partition(..) => unreachable!("only a map task asks for its splits"),
        }
    }

    /// Whether it is a whole split or partition, or more.
    pub fn is_whole(&self) -> bool {
        self.range == 0 && self.cuts == 0
    }

    pub fn show(&self, settings: &Settings) -> String {
        match &self.input {
            TaskInput::Splits(splits) if splits.len() == 1 => splits[0].show(&settings.paths),
            TaskInput::Splits(splits) => {
                format!("{} splits from {}", splits.len(), splits[0].show(&settings.paths))
            }
            TaskInput::Partition(part, _) if self.is_whole() => {
                format!("partition {} of {}", part.0, settings.reducers)
            }
            TaskInput::Partition(part, _) => {
                format!("a range of partition {} of {}", part.0, settings.reducers)
            }
        }
    }
}

/// What a map task gives to the shuffle.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MapOutput {
    #[serde(skip)]
    pub runs: Vec<Run>,
    /// On a node, the runs become this one.
    pub shared: Option<SharedRun>,
    /// For range partitions.
    pub sample: Option<Sample>,
    /// A key that the mapper printed, if it printed no value at all.
    pub bare_key: Option<Vec<u8>>,
}

/// What a task gives to a part.
#[derive(Debug, Serialize, Deserialize)]
pub enum PartOutput {
    Whole(Written),
    /// Its start, to which other ranges are yet to be added, or which is yet to be printed.
    #[serde(skip)]
    Begun(Part),
    /// A file of blocks, with this many records for a part that somebody else writes.
    Waiting(OsString, u64),
}

/// What a task leaves in the work folder.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TaskFiles {
    pub part: Option<(PartShare, PartOutput)>,
    pub side_folders: Vec<OsString>,
    /// The lines that `-skipBad` left out.
    pub skipped: Option<OsString>,
    /// What it has sent to a remote output's draft instead. That is good for this run of the job only.
    pub sent: Vec<SentFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TaskOutcome {
    pub attempt: Attempt,
    pub rank: Rank,
    pub report: TaskReport,
    pub took: Duration,
    pub mapped: MapOutput,
    pub files: TaskFiles,
    /// Under `-resume`: what its combiner and its partitioner used.
    pub seen: Option<Seen>,
    /// The bytes of a piped stdin that nobody needs any more.
    pub used_stdin: Vec<Range<u64>>,
}

/// It is given back once a task's output no longer waits. That bounds what lies in the work folder.
pub type Ticket = tokio::sync::OwnedSemaphorePermit;
