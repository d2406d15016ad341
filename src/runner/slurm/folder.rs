//! The work folder: what the coordinator leaves there for the nodes.
//!
//! ```text
//! plan                the job; when it goes, the nodes give up
//! streamrun, start    this program, and the batch script that runs it
//! Map, Reduce         a zstd frame of JSON for each task
//! batch-N/shares      which of those frames each element runs
//! batch-N/E.journal   written by element E, as are its runs and its attempts' folders
//! ```

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::engine::Work;
use crate::engine::shuffle::SharedRun;
use crate::format::kind::Schema;
use crate::job::Resolved;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{JobLabel, Phase};
use crate::storage::{Claim, OwnedDir, write_private};

const VERSION: &str = concat!("streamrun ", env!("CARGO_PKG_VERSION"), ", plan format 1");

/// The script's exit status on a node that cannot see the folder.
pub const UNSEEN: i32 = 97;

/// It is the same for every job: the folder and the batch are its arguments.
fn script() -> String {
    format!(
        r#"#!/bin/sh
test -r "$1/plan" || exit {UNSEEN}
exec "$1/streamrun" task slurm "$1" "$2" "${{SLURM_ARRAY_TASK_ID:-$SLURM_PROCID}}" 2>>"$1/batch-$2/log"
"#
    )
}

/// What all the elements of a job need to know.
#[derive(Serialize, Deserialize)]
pub struct NodePlan {
    pub job: Resolved,
    pub label: JobLabel,
    pub maps: Option<usize>,
    pub input_schema: Schema,
    /// The coordinator's, since it decides how much a combiner sees at once.
    pub memory: u64,
    /// Under `-resume`: whether stages are observed.
    pub observes: Option<bool>,
}

/// Where a task's frame is.
pub type Frame = Range<u64>;

#[derive(Serialize, Deserialize)]
pub struct Shares {
    pub phase: Phase,
    pub of_element: Vec<Vec<Frame>>,
}

/// The names in a work folder.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Makes a private folder in `parent`. It lasts as long as the `OwnedDir`.
    pub fn create(parent: &Path, job_id: &str, program: &Path) -> Result<(OwnedDir, Self)> {
        let create = || {
            fs::create_dir_all(parent)?;
            let Claim::Owned(dir) = OwnedDir::beside(&parent.canonicalize()?.join(job_id))? else {
                return Err(io::Error::other("another job has it"));
            };

            let folder = Self(dir.path().into());
            let copy = folder.0.join("streamrun");
            program
                .canonicalize()
                .and_then(|real| fs::hard_link(real, &copy))
                .or_else(|_| fs::copy(program, &copy).map(drop))?;
            fs::write(folder.script(), script())?;

            Ok((dir, folder))
        };
        create().context(|| {
            format!("cannot make a work folder in {} (choose one with -workDir)", parent.display())
        })
    }

    /// Where kept work passes between the submitter and the nodes.
    pub fn shelf(&self) -> PathBuf {
        self.0.join("shelf")
    }

    pub fn plan(&self) -> PathBuf {
        self.0.join("plan")
    }

    pub fn script(&self) -> PathBuf {
        self.0.join("start")
    }

    pub fn batch(&self, batch: usize) -> PathBuf {
        self.0.join(format!("batch-{batch}"))
    }

    pub fn journal(&self, batch: usize, element: usize) -> PathBuf {
        self.batch(batch).join(format!("{element}.journal"))
    }

    fn tasks(&self, phase: Phase) -> PathBuf {
        self.0.join(format!("{phase:?}"))
    }

    pub fn write_plan(&self, plan: &NodePlan) -> Result<()> {
        let write = || write_private(&self.plan(), format!("{VERSION}\n{}", serde_json::to_string(plan)?));
        write().context(|| format!("cannot write {}", self.plan().display()))
    }

    pub fn read_plan(&self) -> Result<NodePlan> {
        let action = || format!("cannot read {}", self.plan().display());
        let text = fs::read_to_string(self.plan()).context(action)?;
        match text.split_once('\n') {
            Some((VERSION, plan)) => serde_json::from_str(plan).context(action),
            _ => Err(Error::refused(format!("{}: it is not from {VERSION}", action()))),
        }
    }

    /// Returns each task's number and frame.
    pub fn write_tasks(
        &self,
        phase: Phase,
        tasks: impl Iterator<Item = Result<Work>>,
    ) -> Result<Vec<(usize, Frame)>> {
        let action = || format!("cannot write {}", self.tasks(phase).display());
        let mut file = BufWriter::new(File::create_new(self.tasks(phase)).context(action)?);
        let (mut frames, mut end) = (Vec::new(), 0);
        for work in tasks {
            let work = work?;
            let text = serde_json::to_vec(&work).context(action)?;
            // A reduce task names a file for each run, and those names differ little.
            let frame = zstd::bulk::compress(&text, 1).context(action)?;
            file.write_all(&frame).context(action)?;
            let start = end;
            end += frame.len() as u64;
            frames.push((work.attempt(0).task, start..end));
        }
        file.flush().context(action)?;
        Ok(frames)
    }

    pub fn read_task(&self, phase: Phase, frame: &Frame) -> Result<Work> {
        let action = || format!("cannot read {}", self.tasks(phase).display());
        let mut packed = vec![0; frame.end.saturating_sub(frame.start) as usize];
        let file = File::open(self.tasks(phase)).context(action)?;
        file.read_exact_at(&mut packed, frame.start).context(action)?;
        let text = zstd::decode_all(&packed[..]).context(action)?;
        serde_json::from_slice(&text).context(action)
    }

    pub fn write_runs(&self, runs: &[SharedRun]) -> Result<()> {
        let write = || {
            if runs.is_empty() { Ok(()) } else { fs::write(self.0.join("runs"), serde_json::to_vec(runs)?) }
        };
        write().context(|| format!("cannot write in {}", self.0.display()))
    }

    pub fn read_runs(&self) -> Result<Vec<SharedRun>> {
        let read = || match crate::storage::if_present(fs::read(self.0.join("runs")))? {
            Some(text) => io::Result::Ok(serde_json::from_slice(&text)?),
            None => Ok(Vec::new()),
        };
        read().context(|| format!("cannot read in {}", self.0.display()))
    }

    pub fn write_shares(&self, batch: usize, shares: &Shares) -> Result<()> {
        let folder = self.batch(batch);
        fs::create_dir(&folder)
            .and_then(|()| fs::write(folder.join("shares"), serde_json::to_vec(shares)?))
            .context(|| format!("cannot write {}", folder.display()))
    }

    pub fn read_shares(&self, batch: usize) -> Result<Shares> {
        let path = self.batch(batch).join("shares");
        fs::read(&path)
            .and_then(|text| Ok(serde_json::from_slice(&text)?))
            .context(|| format!("cannot read {}", path.display()))
    }

    /// The last thing that a batch's elements said outside their journals.
    pub fn last_logged(&self, batch: usize) -> Option<String> {
        let log = fs::read(self.batch(batch).join("log")).ok()?;
        String::from_utf8_lossy(&log).lines().next_back().map(Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_from_another_version_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        let folder = Folder(dir.path().into());
        fs::write(folder.plan(), "streamrun 0.0.1, plan format 0\n{}").unwrap();
        assert!(folder.read_plan().err().unwrap().to_string().contains(VERSION));
    }
}
