//! The work folder: what the submitter leaves there for the nodes.
//!
//! ```text
//! plan                the job
//! streamrun, start    this program, and the batch script that runs it
//! map/, reduce/       each phase's queue of tasks
//! batch-N/orders      the phase that the elements of a batch work on
//! batch-N/E.journal   written by element E, as are its runs and its attempts' folders
//! ```

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::queue::Queue;
use crate::format::kind::Schema;
use crate::job::Resolved;
use crate::messages::error::{Context, Error, Result};
use crate::messages::events::{JobLabel, Phase};
use crate::storage::{RawPath, write_private};

const VERSION: &str = concat!("streamrun ", env!("CARGO_PKG_VERSION"), ", plan format 2");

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
    /// The submitter's, since it decides how much a combiner sees at once.
    pub memory: u64,
    /// Under `-resume`: where finished work is left, and whether stages are observed.
    pub resume: Option<(RawPath, bool)>,
    /// After this, the submitter takes an element for frozen.
    pub longest_silence: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub phase: Phase,
    pub elements: usize,
}

/// What an element calls itself in its claims.
pub fn element_name(batch: usize, element: usize) -> String {
    format!("{batch}/{element}")
}

/// The names in a work folder.
#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Puts `program` and the batch script into the empty folder `path`.
    pub fn equip(path: &Path, program: &Path) -> Result<Self> {
        let (folder, copy) = (Self(path.into()), path.join("streamrun"));
        program
            .canonicalize()
            .and_then(|real| fs::hard_link(real, &copy))
            .or_else(|_| fs::copy(program, &copy).map(drop))
            .and_then(|()| fs::write(folder.script(), script()))
            .context(|| format!("cannot write to the work folder {}", path.display()))?;
        Ok(folder)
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

    /// The elements of a batch whose journals are there.
    pub fn journals(&self, batch: usize) -> Result<Vec<usize>> {
        let listed = fs::read_dir(self.batch(batch));
        let entries =
            listed.context(|| format!("cannot read the work folder {}", self.0.display()))?.flatten();
        Ok(entries
            .filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".journal")?.parse().ok())
            .collect())
    }

    pub fn queue(&self, phase: Phase) -> Queue {
        Queue(self.0.join(phase.to_string()))
    }

    pub fn write_plan(&self, plan: &NodePlan) -> Result<()> {
        let write = || write_private(&self.plan(), format!("{VERSION}\n{}", serde_json::to_string(plan)?));
        write().context(|| format!("cannot write {}", self.plan().display()))
    }

    pub fn read_plan(&self) -> Result<NodePlan> {
        let action = || format!("cannot read {}", self.plan().display());
        let text = fs::read_to_string(self.plan()).context(action)?;
        match text.split_once('\n') {
            Some((VERSION, plan)) => serde_json::from_slice(plan.as_bytes()).context(action),
            _ => Err(Error::refused(format!("{}: it is not from {VERSION}", action()))),
        }
    }

    pub fn write_orders(&self, batch: usize, orders: &Orders) -> Result<()> {
        let folder = self.batch(batch);
        fs::create_dir(&folder)
            .and_then(|()| fs::write(folder.join("orders"), serde_json::to_vec(orders)?))
            .context(|| format!("cannot write {}", folder.display()))
    }

    pub fn read_orders(&self, batch: usize) -> Result<Orders> {
        let path = self.batch(batch).join("orders");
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
