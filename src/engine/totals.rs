//! What the finished map tasks of a job add up to.

use std::collections::BTreeMap;

use super::partitions::Runs;
use super::rank::Rank;
use super::shuffle::{Run, Sample, SharedRun};
use super::work::MapOutput;

/// The map phase's output. Tasks end in any order, and their runs are kept in the order of the input.
#[derive(Default)]
pub struct Mapped {
    runs: BTreeMap<Rank, Vec<Run>>,
    shared: Vec<(Rank, SharedRun)>,
    pub sample: Option<Sample>,
    /// The earliest task's.
    bare_key: Option<(Rank, Vec<u8>)>,
    saw_value: bool,
}

impl Mapped {
    pub fn add(&mut self, rank: Rank, output: MapOutput) {
        self.saw_value |= (!output.runs.is_empty() || output.shared.is_some()) && output.bare_key.is_none();
        if let Some(key) = output.bare_key
            && self.bare_key.as_ref().is_none_or(|(earliest, _)| rank < *earliest)
        {
            self.bare_key = Some((rank.clone(), key));
        }
        match (&mut self.sample, output.sample) {
            (Some(all), Some(sample)) => all.merge(sample),
            (None, sample) => self.sample = sample,
            (Some(_), None) => {}
        }
        if let Some(run) = output.shared {
            self.shared.push((rank, run));
        } else if !output.runs.is_empty() {
            self.runs.insert(rank, output.runs);
        }
    }

    /// The first key, if no record had a value.
    pub fn bare_key(&self) -> Option<&[u8]> {
        self.bare_key.as_ref().filter(|_| !self.saw_value).map(|(_, key)| key.as_slice())
    }

    pub fn take_runs(&mut self) -> Runs {
        if self.shared.is_empty() {
            return Runs::Own(std::mem::take(&mut self.runs).into_values().flatten().collect());
        }
        self.shared.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        Runs::Shared(std::mem::take(&mut self.shared).into_iter().map(|(_, run)| run).collect())
    }
}
