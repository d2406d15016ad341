//! The map phase's output, as the input of each reducer.

use std::sync::Arc;

use super::context::JobContext;
use super::shuffle::{KeyInterval, Run, Sample, SharedRun, SortedInput};
use crate::messages::error::Result;

/// In the order of the input.
pub enum Runs {
    Own(Vec<Run>),
    /// A cluster's nodes have written them.
    Shared(Arc<[SharedRun]>),
}

pub struct Partitions {
    job: Arc<JobContext>,
    pub runs: Runs,
    /// For range partitions.
    boundaries: Option<Vec<Vec<u8>>>,
}

impl Runs {
    pub fn records(&self) -> u64 {
        match self {
            Self::Own(runs) => runs.iter().map(|run| run.records).sum(),
            Self::Shared(runs) => runs.iter().map(|run| run.records).sum(),
        }
    }

    pub fn length(&self) -> u64 {
        match self {
            Self::Own(runs) => runs.iter().map(Run::length).sum(),
            Self::Shared(runs) => runs.iter().map(|run| run.length).sum(),
        }
    }
}

impl Partitions {
    /// Only range partitions have a `sample`. This blocks.
    pub fn new(job: Arc<JobContext>, runs: Runs, sample: Option<Sample>) -> Result<Self> {
        let reducers = job.settings.reducers;
        let boundaries = match (sample, &runs) {
            (None, _) => None,
            (Some(sample), Runs::Own(runs)) => Some(sample.boundaries(reducers, runs)?),
            (Some(sample), Runs::Shared(runs)) => {
                let loaded: Vec<_> =
                    runs.iter().map(|run| job.shared_runs.load(run)).collect::<Result<_>>()?;
                Some(sample.boundaries(reducers, &loaded)?)
            }
        };
        Ok(Self { job, runs, boundaries })
    }

    pub fn keys(&self, partition: usize) -> KeyInterval {
        match &self.boundaries {
            None => KeyInterval::default(),
            Some(boundaries) if partition <= boundaries.len() => KeyInterval {
                from: boundaries[..partition].last().cloned().unwrap_or_default(),
                to: boundaries.get(partition).cloned(),
            },
            // The keys were too few for it.
            Some(_) => KeyInterval { from: Vec::new(), to: Some(Vec::new()) },
        }
    }

    /// This reads from each shared run, and reads more if the input `is_to_be_cut`.
    pub fn input(&self, partition: usize, is_to_be_cut: bool) -> Result<SortedInput> {
        let keys = self.keys(partition);
        let segments = match &self.runs {
            Runs::Shared(runs) => {
                return self.job.shared_runs.input(runs, partition as u32, keys, is_to_be_cut);
            }
            Runs::Own(runs) if self.boundaries.is_some() => {
                runs.iter().filter_map(|run| run.around(&keys)).collect()
            }
            Runs::Own(runs) => runs.iter().filter_map(|run| run.partition(partition as u32)).collect(),
        };
        Ok(SortedInput { segments, keys })
    }

    /// What a task is told of its input. A node finds its own segments.
    pub fn for_task(&self, partition: usize) -> Result<SortedInput> {
        match self.runs {
            Runs::Own(_) => self.input(partition, false),
            Runs::Shared(_) => Ok(SortedInput { segments: Vec::new(), keys: self.keys(partition) }),
        }
    }
}
