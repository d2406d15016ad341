//! Passing on what a chain printed in an earlier run.

use std::fs::File;
use std::io::BufReader;

use super::kept::KeptRange;
use crate::engine::blocks::{self, read_block};
use crate::engine::commit::PartSink;
use crate::engine::plan::ALL_RECORDS;
use crate::engine::task::Task;
use crate::messages::error::{Context, Result};
use crate::resume::{Store, unpack};
use crate::stage::StageEnv;

/// A range whose files are open, and have been found sound.
pub struct Verified<'a> {
    range: &'a KeptRange,
    records: File,
    side_files: Option<File>,
}

/// None if any is damaged or missing. No record can be taken back, so this comes before the first.
pub fn verify<'a>(store: &Store, ranges: &'a [KeptRange]) -> Option<Vec<Verified<'a>>> {
    let open = |range: &'a KeptRange| {
        let side_files =
            range.side_files.as_ref().map_or(Some(None), |blob| store.open_blob(blob).map(Some))?;
        Some(Verified { range, records: store.open_blob(&range.records)?, side_files })
    };
    ranges.iter().map(open).collect()
}

/// Returns the number of records.
pub fn replay(
    task: &Task<'_>,
    env: &StageEnv<'_>,
    ranges: Vec<Verified<'_>>,
    sink: PartSink<'_>,
) -> Result<u64> {
    let action = || format!("cannot reuse the work on {}", env.input);
    let (mut block, mut count) = (Vec::new(), 0);
    for Verified { range, records, side_files } in ranges {
        let mut records = BufReader::new(records);
        while read_block(&mut records, &mut block).context(action)? {
            count += blocks::replay(&block, ALL_RECORDS, sink)?;
            env.progress(0)?;
        }
        if let Some(side_files) = side_files {
            unpack(side_files, &task.side_folder).context(action)?;
            task.set_side_files_aside()?;
        }
        env.stats().counters.merge(&range.counters);
    }
    Ok(count)
}
