//! Where a flow's jobs write, and which job's output a path lies in.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use crate::storage::Location;

/// No system opens a longer path, so there is no use in looking one up.
pub const LONGEST_PATH: usize = 4096;

/// Where a flow is to write.
#[derive(Clone, Copy, Debug)]
pub enum Outputs<'a> {
    /// Where its file says.
    Declared,
    /// Nowhere but in this folder. Jobs that read an output follow it there.
    Under(&'a Path),
}

/// A location with one spelling: a store, and a path with no links. What a folder holds sorts right after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    store: String,
    pub path: PathBuf,
}

impl Place {
    /// The location need not exist yet.
    pub fn of(location: &Location) -> Self {
        let store = match location {
            Location::Local(_) => String::new(),
            Location::Remote { root, .. } => root.replacen("s3a:", "s3:", 1),
        };
        let mut path = PathBuf::new();
        for part in location.path().components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                _ => path.push(part),
            }
            if store.is_empty() && path.as_os_str().len() <= LONGEST_PATH && path.is_symlink() {
                // A link may lead to an output that is yet to be made.
                let dangling = |_| path.read_link().map(|target| path.with_file_name(target));
                path = path.canonicalize().or_else(dangling).unwrap_or(path);
            }
        }
        Self { store, path }
    }
}

/// Jobs by their outputs, none of which lies in another.
#[derive(Default)]
pub struct OutputIndex(BTreeMap<Place, usize>);

impl OutputIndex {
    pub fn insert(&mut self, output: Place, job: usize) {
        self.0.insert(output, job);
    }

    /// The job whose output is or holds `place`, and the way there from that output.
    pub fn holding<'a>(&self, place: &'a Place) -> Option<(usize, &'a Path)> {
        let (output, job) =
            self.0.range(..=place).next_back().filter(|(output, _)| output.store == place.store)?;
        Some((*job, place.path.strip_prefix(&output.path).ok()?))
    }

    /// The jobs whose outputs are `place` or lie in it, each with the way to its output.
    pub fn within<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = (usize, &'a Path)> {
        let in_store = self.0.range(place..).take_while(|(output, _)| output.store == place.store);
        in_store.map_while(|(output, job)| Some((*job, output.path.strip_prefix(&place.path).ok()?)))
    }
}

/// The name of a job's folder in scratch space.
pub fn scratch_name(job: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    if job.len() <= 64 && job.bytes().all(is_plain) {
        format!("job-{job}")
    } else {
        format!("job.{}", short_hash(job.as_bytes()))
    }
}

pub fn short_hash(bytes: &[u8]) -> String {
    format!("{:.24}", blake3::hash(bytes).to_hex().as_str())
}
