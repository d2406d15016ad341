//! Putting the files of finished tasks into the output, and the ranges of each part in order.
//!
//! A part that was cut is passed through one writer, so that its bytes are the same wherever the cuts fell. Its
//! first range leaves that writer open, and each range names the next. Whichever thread brings the range that a
//! part waits for goes on with all that have come before their turn. Printed parts also wait for one another.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::blocks::{read_block, replay};
use super::commit::{Part, PartId, Staging};
use super::context::JobContext;

use super::plan::ALL_RECORDS;
use super::rank::Rank;
use super::work::{PartOutput, PartShare, TaskFiles, Ticket};
use crate::messages::error::{Context, Error, Result};
use crate::sys::sync::lock;

/// The files of one task.
pub struct Arrival {
    rank: Rank,
    files: TaskFiles,
    ticket: Option<Ticket>,
}

impl Arrival {
    /// None if there are no files.
    pub fn of(rank: Rank, files: TaskFiles, ticket: Option<Ticket>) -> Option<Self> {
        let TaskFiles { part, side_folders, skipped, sent } = &files;
        let has_files = part.is_some() || !side_folders.is_empty() || skipped.is_some() || !sent.is_empty();
        has_files.then_some(Self { rank, files, ticket })
    }
}

/// A part and one of its ranges. The first range is known by having no rank.
type Turn = (PartId, Option<Rank>);

/// The ranges that must be taken one after the other: those of one part, or all that are printed.
struct Lane {
    /// Whose turn it is, with the part that it adds to. None while a thread works on the lane.
    next: Option<(Turn, Option<Part>)>,
    early: HashMap<Turn, (PartShare, PartOutput, Option<Ticket>)>,
}

pub struct Assembly {
    job: Arc<JobContext>,
    /// By their first parts.
    lanes: Mutex<HashMap<PartId, Lane>>,
    skipped: Mutex<BTreeMap<Rank, OsString>>,
    staging: Staging,
}

impl Assembly {
    pub fn new(job: Arc<JobContext>, staging: Staging) -> Self {
        Self { job, lanes: Mutex::default(), skipped: Mutex::default(), staging }
    }

    pub fn accept(&self, Arrival { rank, files, ticket }: Arrival) -> Result<()> {
        for file in files.sent {
            self.staging.accept_sent(file)?;
        }
        for folder in files.side_folders {
            self.staging.accept_side_files(folder.as_ref())?;
        }
        lock(&self.skipped).extend(files.skipped.map(|file| (rank.clone(), file)));
        let Some((share, output)) = files.part else { return Ok(()) };
        let first_part = if self.job.stdout.is_some() { PartId(0) } else { share.part };
        let mut lanes = lock(&self.lanes);
        let new_lane = || Lane { next: Some(((first_part, None), None)), early: HashMap::new() };
        let turn = (share.part, (!share.is_first).then_some(rank));
        lanes.entry(first_part).or_insert_with(new_lane).early.insert(turn, (share, output, ticket));
        while let Some(lane) = lanes.get_mut(&first_part)
            && let Some((turn, _)) = &lane.next
            && let Some((share, output, _ticket)) = lane.early.remove(turn)
        {
            let begun = lane.next.take().and_then(|(_, part)| part);
            drop(lanes);
            let next = self.add_range(begun, share, output)?;
            lanes = lock(&self.lanes);
            match (next, lanes.get_mut(&first_part)) {
                (Some(next), Some(lane)) => lane.next = Some(next),
                _ => drop(lanes.remove(&first_part)),
            }
        }
        Ok(())
    }

    /// Returns the next turn in its lane, if there can be one.
    fn add_range(
        &self,
        begun: Option<Part>,
        share: PartShare,
        output: PartOutput,
    ) -> Result<Option<(Turn, Option<Part>)>> {
        let job = &self.job;
        if let Some(stdout) = &job.stdout {
            stdout.settle();
        }
        let part = match output {
            PartOutput::Whole(written) => return self.staging.accept_part(&written).map(|()| None),
            PartOutput::Begun(part) => part,
            PartOutput::Waiting(file, records) => {
                let folder = job.site.work_dir.join(format!("part-{}", share.part.0));
                let mut part =
                    begun.map_or_else(|| job.open_part(share.part, folder, job.budget.workers()), Ok)?;
                self.append(&mut part, file.as_ref(), records)?;
                part
            }
        };
        if let Some(next) = share.next {
            return Ok(Some(((share.part, Some(next)), Some(part))));
        }
        let written = part.finish()?;
        if job.stdout.is_some() {
            return Ok(Some(((PartId(share.part.0 + 1), None), None)));
        }
        self.staging.accept_part(&written).map(|()| None)
    }

    fn append(&self, part: &mut Part, file: &Path, records: u64) -> Result<()> {
        let mut copy = || {
            let (mut blocks, mut block, mut found) = (BufReader::new(File::open(file)?), Vec::new(), 0);
            while read_block(&mut blocks, &mut block)? {
                if self.job.cancel.is_cancelled() {
                    return Err(Error::Cancelled.into());
                }
                found += part.write(|sink| Ok(replay(&block, ALL_RECORDS, sink)?))?;
            }
            if found != records {
                return Err(io::Error::other(format!("it has {found} of its {records} records")));
            }
            fs::remove_file(file)
        };
        copy().context(|| format!("cannot read {} back", file.display()))
    }

    /// The output, with nothing left to add to it.
    pub fn finish(self) -> Result<Staging> {
        let is_unfinished = |lane: &Lane| !lane.early.is_empty() || !matches!(lane.next, Some((_, None)));
        if lock(&self.lanes).values().any(is_unfinished) {
            return Err(Error::Failed("a range of a part was never finished".into()));
        }
        self.staging.accept_skipped(lock(&self.skipped).values().map(Path::new))?;
        Ok(self.staging)
    }
}
