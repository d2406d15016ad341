//! Named totals, from the engine and from stages.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::messages::error::{Error, Result};

/// The group of the engine's own counters.
pub const FRAMEWORK: &str = "Map-Reduce Framework";

/// Totals by group and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        // Stages report per record, so a known counter must cost no allocation.
        match self.0.get_mut(group).and_then(|names| names.get_mut(name)) {
            Some(total) => *total = total.saturating_add(amount),
            None => {
                self.0.entry(group.into()).or_default().insert(name.into(), amount);
            }
        }
    }

    /// Adds to one of the engine's counters.
    pub fn count(&mut self, name: &str, amount: u64) {
        self.add(FRAMEWORK, name, amount as i64);
    }

    pub fn get(&self, group: &str, name: &str) -> Option<i64> {
        self.0.get(group)?.get(name).copied()
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(group, name, amount)| self.add(group, name, amount));
    }

    pub fn groups(&self) -> impl Iterator<Item = (&str, &BTreeMap<String, i64>)> {
        self.0.iter().map(|(group, names)| (group.as_str(), names))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.groups()
            .flat_map(|(group, names)| names.iter().map(move |(name, total)| (group, name.as_str(), *total)))
    }

    /// Fails if stages have made more than `limit` counters.
    pub(crate) fn check_limit(&self, limit: usize) -> Result<()> {
        let made: usize =
            self.groups().filter(|(group, _)| *group != FRAMEWORK).map(|(_, names)| names.len()).sum();
        if made > limit {
            return Err(Error::refused(format!(
                "the stages made more than {limit} counters; raise the limit with -D mapreduce.job.counters.max=N"
            )));
        }
        Ok(())
    }
}
