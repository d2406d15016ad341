//! Where a flow's jobs write, and which job's output a path lies in.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::job::is_hidden;
use crate::storage::CanonicalLocation;
use crate::storage::glob::{self, NamePattern};

/// Where a flow is to write.
#[derive(Clone, Copy, Debug)]
pub enum Outputs<'a> {
    /// Where its file says.
    Declared,
    /// Nowhere but in this folder. Jobs that read an output follow it there.
    Under(&'a Path),
}

/// Jobs by their outputs, none of which lies in another.
#[derive(Clone, Default)]
pub struct OutputIndex(BTreeMap<CanonicalLocation, usize>);

impl OutputIndex {
    pub fn insert(&mut self, output: CanonicalLocation, job: usize) {
        self.0.insert(output, job);
    }

    /// The job whose output is or holds `place`, and the way there from that output.
    pub fn holding<'a>(&self, place: &'a CanonicalLocation) -> Option<(usize, &'a Path)> {
        let (output, job) = self.0.range(..=place).next_back()?;
        Some((*job, place.way_from(output)?))
    }

    /// The jobs whose outputs are `place` or lie in it, each with the way to its output.
    pub fn within<'a>(&'a self, place: &'a CanonicalLocation) -> impl Iterator<Item = (usize, &'a Path)> {
        self.0.range(place..).map_while(|(output, job)| Some((*job, output.way_from(place)?)))
    }

    /// The jobs whose outputs are reached from the folder `place` by the glob `rest`, which may be empty.
    pub fn taken_in(&self, place: &CanonicalLocation, rest: &[u8]) -> Vec<usize> {
        self.within(place).filter(|(_, way)| takes_in(rest, way)).map(|(job, _)| job).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Whether an input that goes on with the glob `rest` may reach the folder at `way`.
fn takes_in(rest: &[u8], way: &Path) -> bool {
    let mut patterns = rest.split(|byte| *byte == b'/').filter(|part| !part.is_empty());
    way.iter().all(|name| match patterns.next() {
        Some(pattern) => {
            NamePattern::new(pattern).ok().is_none_or(|pattern| pattern.matches(name.as_bytes()))
        }
        None => !is_hidden(name),
    })
}

/// The plain path that a glob starts with, and the rest of the glob.
pub fn cut_at_glob(pattern: &[u8]) -> (Vec<u8>, &[u8]) {
    let plain = pattern.split_inclusive(|byte| *byte == b'/').take_while(|part| !glob::is_pattern(part));
    let (fixed, rest) = pattern.split_at(plain.map(<[u8]>::len).sum());
    let unescaped = glob::expand(fixed, &mut |_| Ok(Vec::new())).ok().and_then(|mut paths| paths.pop());
    (unescaped.unwrap_or_else(|| fixed.into()), rest)
}

/// The name of a job's folder in scratch space.
pub fn scratch_name(job: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_".contains(&byte);
    if job.len() <= 64 && job.bytes().all(is_plain) {
        format!("job-{job}")
    } else {
        format!("job.{}", hashed_name(job.as_bytes()))
    }
}

/// Stored records are found by it, so it must not change.
pub fn hashed_name(bytes: &[u8]) -> String {
    format!("{:.24}", blake3::hash(bytes).to_hex().as_str())
}
