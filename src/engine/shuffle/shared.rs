//! Handing runs from one host to another, through a file system that both see.
//!
//! A node merges each map task's runs into one, and appends that to a file of its own:
//!
//! ```text
//! records    as in any run
//! table      for each partition, and for the end: the offset of its records, plain and stored (8 bytes each)
//! details    the whole `Run` as JSON, only if it has marks or signposts
//! ```
//! A reducer finds its segment with one read of the table. So whoever only passes a [`SharedRun`] on holds
//! nothing that grows with the number of reducers.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::merge::KeyInterval;
use super::packed::{BlockStart, Blocks, Packing, damaged};
use super::passes::with_merger;
use super::run::{Indexing, Run, RunIndexer};
use super::segment::{Marks, RunStorage, Segment};
use super::shared_file::SharedFiles;
use super::sorted_input::SortedInput;
use super::store::Spool;
use crate::messages::error::{Context, Result};
use crate::storage::RawPath;
use crate::sys::sync::lock;

const TABLE_ROW: usize = 16;
/// Wider than in a local run, since the submitter may have to hold them all.
const MARK_SPACING: u64 = 64 << 10;

/// Where the output of one map task is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedRun {
    file: RawPath,
    table: u64,
    details: Range<u64>,
    longest_record: usize,
    /// Its plain bytes.
    pub length: u64,
    pub records: u64,
}

/// The shared runs of one job, as one process writes and reads them.
pub struct SharedRuns {
    packing: Option<Packing>,
    indexing: Indexing,
    partitions: u32,
    spool: Mutex<Option<Spool>>,
    unsynced: Mutex<Vec<(PathBuf, Arc<File>)>>,
    files: SharedFiles,
}

impl SharedRuns {
    pub fn new(packing: Option<Packing>, indexing: Indexing, partitions: u32) -> Self {
        let (spool, unsynced, files) = Default::default();
        Self { packing, indexing, partitions, spool, unsynced, files }
    }

    /// Merges `runs` into this process's file in `folder`. `memory` and `check` are as for [`with_merger`].
    pub fn write(
        &self,
        folder: &Path,
        runs: &[Run],
        memory: usize,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<SharedRun> {
        // After a failure, the next run starts a new file.
        let idle = lock(&self.spool).take();
        let mut spool = idle.map_or_else(|| Spool::named(folder, self.packing), Ok)?;
        let weight = runs.iter().map(|run| run.weight).sum();
        let mut start = spool.end_block()?;
        let mut indexer = RunIndexer::new(self.indexing, MARK_SPACING, start.plain, weight);
        let mut table = table_row(start).to_vec();
        for partition in 0..self.partitions {
            let segments: Vec<_> = runs.iter().filter_map(|run| run.partition(partition)).collect();
            if !segments.is_empty() {
                check()?;
                indexer.start_partition(partition);
                let input = SortedInput { segments, keys: KeyInterval::default() };
                with_merger(input, memory, 1, check, |merger| {
                    while let Some((record, _)) = merger.peek() {
                        indexer.add(record);
                        spool.append(record)?;
                        merger.pop()?;
                    }
                    Ok(())
                })?;
                start = spool.end_block()?;
            }
            table.extend(table_row(start));
        }
        let mut run = indexer.finish();
        let blocks = spool.take_segment()?.blocks;
        run.blocks = blocks.map(|blocks| blocks.thinned(run.entrances()));
        let has_details = self.indexing.has_marks || self.indexing.has_signposts;
        let details =
            if has_details { serde_json::to_vec(&run).context(|| spool.failure())? } else { Vec::new() };
        let (table, details) = (spool.append_unpacked(&table)?.start, spool.append_unpacked(&details)?);
        let (path, file) = spool.named_file();
        let shared = SharedRun {
            file: path.into(),
            table,
            details,
            longest_record: run.longest_record,
            length: run.length(),
            records: run.records,
        };
        let mut unsynced = lock(&self.unsynced);
        if unsynced.last().is_none_or(|(known, _)| known != path) {
            unsynced.push((path.into(), file.clone()));
        }
        *lock(&self.spool) = Some(spool);
        Ok(shared)
    }

    /// Makes what was written whole for other hosts, which NFS promises only once it is synced or closed.
    pub fn publish(&self) -> Result<()> {
        let unsynced = std::mem::take(&mut *lock(&self.unsynced));
        for (path, file) in unsynced {
            file.sync_data().context(|| format!("cannot write sorted records to {}", path.display()))?;
        }
        Ok(())
    }

    /// The records of `runs` that are in `partition` and have their sort keys in `keys`.
    /// An input that `is_to_be_cut` comes with its marks.
    pub fn input(
        &self,
        runs: &[SharedRun],
        partition: u32,
        keys: KeyInterval,
        is_to_be_cut: bool,
    ) -> Result<SortedInput> {
        let is_whole = keys.from.is_empty() && keys.to.is_none() && !is_to_be_cut;
        let mut segments = Vec::new();
        for run in runs {
            segments.extend(if self.indexing.has_signposts {
                self.load(run)?.around(&keys)
            } else if is_whole {
                self.segment(run, partition).context(reading)?
            } else {
                self.load(run)?.partition(partition)
            });
        }
        // Otherwise the merge would read all that lies before the first key.
        let input = SortedInput { segments, keys };
        if self.indexing.has_marks { input.exact() } else { Ok(input) }
    }

    /// For a run that has marks or signposts.
    pub fn load(&self, shared: &SharedRun) -> Result<Run> {
        let load = || {
            let file = self.files.open(&shared.file)?;
            let mut details = vec![0; (shared.details.end - shared.details.start) as usize];
            file.read_at(&mut details, shared.details.start)?;
            let run: Run = serde_json::from_slice(&details).map_err(|_| damaged())?;
            std::io::Result::Ok(Run { place: RunStorage::Shared(file), ..run })
        };
        load().context(reading)
    }

    fn segment(&self, run: &SharedRun, partition: u32) -> std::io::Result<Option<Segment>> {
        let (file, mut rows) = (self.files.open(&run.file)?, [0; 2 * TABLE_ROW]);
        file.read_at(&mut rows, run.table + u64::from(partition) * TABLE_ROW as u64)?;
        let number = |index: usize| u64::from_le_bytes(rows.as_chunks().0[index]);
        let [start, end] = [0, 2].map(|at| BlockStart { plain: number(at), stored: number(at + 1) });
        if end.plain.checked_sub(start.plain).is_none_or(|length| length > run.length) {
            return Err(damaged());
        }
        Ok((start.plain < end.plain).then(|| Segment {
            place: RunStorage::Shared(file),
            blocks: self.packing.map(|packing| Blocks::from((packing, vec![start, end]))),
            range: start.plain..end.plain,
            longest_record: run.longest_record,
            marks: Marks::default(),
            is_last_reading: false,
        }))
    }
}

fn table_row(start: BlockStart) -> [u8; TABLE_ROW] {
    (u128::from(start.stored) << 64 | u128::from(start.plain)).to_le_bytes()
}

fn reading() -> String {
    "cannot read sorted records back".into()
}

#[cfg(test)]
mod tests;
