//! Waiting for the children of a finished stage that may still be writing its side files.
//!
//! Whatever a stage leaves running is killed. That must not cut a side file short, so where side files are in
//! play the children get time to end, and the task fails if they do not.

use std::path::Path;
use std::time::{Duration, Instant};

use super::env::StageEnv;
use crate::storage::has_entries;
use crate::sys;

/// For children that have no side file open, and may be about to.
const PATIENCE: Duration = Duration::from_secs(5);

pub enum Writers {
    Done,
    Awaited,
    Overdue,
}

#[derive(Default)]
pub struct SideFileWatch {
    began: Option<Instant>,
    last_seen_open: Option<Instant>,
}

pub fn has_side_files(env: &StageEnv<'_>) -> bool {
    env.side_folder.as_deref().is_some_and(|folder| has_entries(folder).unwrap_or(false))
}

impl SideFileWatch {
    /// Called again and again once the stages have exited. `has_survivors` is about their process groups.
    pub fn look(&mut self, env: &StageEnv<'_>, has_survivors: bool) -> Writers {
        let has_files = has_side_files(env);
        let is_open = has_files && env.side_folder.as_deref().is_some_and(is_open_elsewhere);
        if !(is_open || has_survivors && (has_files || env.launcher.may_write_side_files())) {
            return Writers::Done;
        }
        let began = *self.began.get_or_insert_with(Instant::now);
        let is_overdue = if is_open {
            self.last_seen_open = Some(Instant::now());
            env.launcher.settings.timeout.is_some_and(|timeout| began.elapsed() > timeout)
        } else {
            self.last_seen_open.unwrap_or(began).elapsed() > PATIENCE
        };
        if is_overdue { Writers::Overdue } else { Writers::Awaited }
    }
}

fn is_open_elsewhere(folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|real| sys::is_written_by_others(&real))
}
