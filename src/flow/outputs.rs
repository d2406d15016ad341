//! Where a flow's jobs write, and which job's output a path lies in.

use std::collections::BTreeMap;
use std::path::Path;

use crate::storage::CanonicalLocation;

/// Where a flow is to write.
#[derive(Clone, Copy, Debug)]
pub enum Outputs<'a> {
    /// Where its file says.
    Declared,
    /// Nowhere but in this folder. Jobs that read an output follow it there.
    Under(&'a Path),
}

/// Jobs by their outputs, none of which lies in another.
#[derive(Default)]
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
