//! What is kept of finished work.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::rank::Rank;
use crate::messages::counters::Counters;
use crate::messages::events::Phase;
use crate::resume::{Blob, Seen};

/// The result of one run of a chain.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptRange {
    /// In blocks.
    pub records: Blob,
    /// As a tar file.
    pub side_files: Option<Blob>,
    pub counters: Counters,
}

impl KeptRange {
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        std::iter::once(&self.records).chain(&self.side_files)
    }
}

/// A split or a partition in the store, named by the hash of its basis and its input.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub ranges: Vec<KeptRange>,
    /// The hashes of those variables that count because its stages name them.
    pub variables: BTreeMap<String, String>,
    /// The names of the items that say what it used. Many entries share them.
    pub uses: String,
    pub surroundings: Option<String>,
}

/// What a task gives to the ledger after a run of a chain.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub phase: Phase,
    /// That of the split or partition.
    pub number: usize,
    pub rank: Rank,
    pub is_first: bool,
    /// The ranges that were cut from it.
    pub cut_off: Vec<Rank>,
    pub seen: Seen,
    /// The error says why it could not be stored.
    pub range: Result<KeptRange, String>,
}
