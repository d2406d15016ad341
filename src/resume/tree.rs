//! The files below a folder at one moment, for work that was not observed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::digests::{Digests, ReadingBudget, of_stamp};
use super::key::short_hash;
use crate::stage::{FileStamp, is_fleeting};

pub const MOST_FILES: usize = 100_000;

#[derive(Clone)]
pub struct TreeFile {
    pub path: PathBuf,
    pub stamp: FileStamp,
    pub digest: String,
}

#[derive(PartialEq, Eq)]
pub enum Sort {
    Counted,
    LeftOut,
    /// Another run's output, which is named and not entered.
    Output,
}

pub struct Tree {
    pub outputs: Vec<PathBuf>,
    /// The small files nearest to the root, known by their contents.
    pub read: Vec<TreeFile>,
    /// Stands for the names and stamps of the rest. None if there are too many.
    pub others: Option<String>,
    pub last_change: SystemTime,
}

impl Tree {
    /// `sort` gets each path, and whether it is a folder.
    pub fn read(root: &Path, sort: &dyn Fn(&Path, bool) -> Sort, digests: &Digests) -> Self {
        let mut outputs = Vec::new();
        let is_wanted = |entry: &walkdir::DirEntry| {
            let (name, sort) = (entry.file_name(), sort(entry.path(), entry.file_type().is_dir()));
            outputs.extend((sort == Sort::Output).then(|| entry.path().into()));
            name != ".git" && !is_fleeting(name.as_ref()) && sort == Sort::Counted
        };
        // What we cannot reach, no stage can.
        let entries =
            WalkDir::new(root).min_depth(1).follow_links(true).into_iter().filter_entry(is_wanted).flatten();
        let mut found: Vec<_> =
            entries.map(|entry| (entry.depth(), entry.into_path())).take(MOST_FILES + 1).collect();
        let mut tree = Self { outputs, read: Vec::new(), others: None, last_change: SystemTime::UNIX_EPOCH };
        if found.len() > MOST_FILES {
            return tree;
        }
        found.sort_unstable();
        let (mut budget, mut others) = (ReadingBudget::new(), blake3::Hasher::new());
        for (_, path) in found {
            let Some(file) = path.metadata().ok().filter(|file| file.is_file()) else { continue };
            let stamp = FileStamp::of(&file);
            tree.last_change = tree.last_change.max(stamp.changed());
            match budget.allows(stamp.length).then(|| digests.content(&path, stamp)) {
                Some(Ok(digest)) => tree.read.push(TreeFile { path, stamp, digest }),
                _ => drop(others.update(format!("{path:?} {}", of_stamp(stamp)).as_bytes())),
            }
        }
        Self { others: Some(short_hash(&others)), ..tree }
    }
}
