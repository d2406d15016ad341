//! The files that a job ships into its stages' working folders.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Job, Properties};
use crate::messages::error::{Context, Error, Result};
use crate::storage::{KeptStreams, Stores};
use crate::storage::{Location, glob};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shipment {
    pub source: Location,
    /// Its name in the working folder.
    pub name: OsString,
    pub is_archive: bool,
    /// A copy that was taken for all of a cluster's nodes.
    pub snapshot: Option<OsString>,
}

impl Shipment {
    /// Copies the file, folder or pipe as it is now.
    pub fn copy_to(&self, copy: &Path, stores: &Stores, streams: &KeptStreams) -> io::Result<()> {
        match self.source.as_local() {
            Some(path) => {
                stores.download(&Location::local(streams.plain(path, &CancellationToken::new())?), copy)
            }
            None => stores.download(&self.source, copy),
        }
    }
}

/// Where a path with no scheme is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unqualified {
    Local,
    OnDefaultFileSystem,
}

/// All that the flags and properties ship. Local paths start at `dir`, and `locate` says where a path leads.
pub fn shipments(
    job: &Job,
    properties: &Properties,
    dir: &Path,
    locate: impl Fn(&[u8], Unqualified) -> Result<Location>,
) -> Result<Vec<Shipment>> {
    use Unqualified::{Local, OnDefaultFileSystem};
    let lists = [
        (&job.files, "tmpfiles", Local, false),
        (&job.archives, "tmparchives", Local, true),
        (&job.cache_file, "mapreduce.job.cache.files", OnDefaultFileSystem, false),
        (&job.cache_archive, "mapreduce.job.cache.archives", OnDefaultFileSystem, true),
    ];
    let mut entries = Vec::new();
    for path in &job.file {
        // Unlike the others, -file takes a path as it stands when there is such a file.
        let entry = if dir.join(path).exists() { (path.as_bytes(), None) } else { cut_name(path.as_bytes()) };
        entries.push((entry, Local, false));
    }
    for (flags, property, unqualified, is_archive) in lists {
        let lists = flags.iter().map(|list| list.as_bytes()).chain(properties.given(property));
        let listed =
            lists.flat_map(glob::split_list).map(<[u8]>::trim_ascii).filter(|entry| !entry.is_empty());
        entries.extend(listed.map(|entry| (cut_name(entry), unqualified, is_archive)));
    }
    let mut found = Vec::new();
    for ((path, name), unqualified, is_archive) in entries {
        let mut sources = if unqualified == Local { local_matches(path, dir)? } else { Vec::new() };
        if sources.is_empty() {
            sources.push(locate(path, unqualified)?);
        }
        sources.into_iter().try_for_each(|source| add(&mut found, source, name, is_archive))?;
    }
    Ok(found)
}

/// What a glob matches, since no shell expands one inside a list. A file of that very name is no glob.
fn local_matches(pattern: &[u8], dir: &Path) -> Result<Vec<Location>> {
    let local = |path: &[u8]| dir.join(OsStr::from_bytes(path));
    if !glob::is_pattern(pattern) || local(pattern).exists() {
        return Ok(Vec::new());
    }
    let paths = glob::expand(pattern, &mut |folder| {
        let entries = local(folder).read_dir().into_iter().flatten().flatten();
        Ok(entries.map(|entry| entry.file_name().into_vec()).filter(|name| !name.starts_with(b".")).collect())
    });
    let paths = paths.context(|| format!("cannot ship {}", String::from_utf8_lossy(pattern)))?;
    Ok(paths.iter().map(|path| local(path)).filter(|path| path.exists()).map(Location::local).collect())
}

fn cut_name(entry: &[u8]) -> (&[u8], Option<&OsStr>) {
    match memchr::memrchr(b'#', entry) {
        Some(at) => (&entry[..at], Some(OsStr::from_bytes(&entry[at + 1..])).filter(|name| !name.is_empty())),
        None => (entry, None),
    }
}

fn add(found: &mut Vec<Shipment>, source: Location, name: Option<&OsStr>, is_archive: bool) -> Result<()> {
    let name = name.unwrap_or(source.file_name()).to_owned();
    if below(Path::new(&name)).is_none() {
        return Err(Error::refused(format!(
            "{source} cannot be shipped as {name:?}: give it a plain name with PATH#NAME"
        )));
    }
    let shipment = Shipment { source, name, is_archive, snapshot: None };
    let clashes = |other: &&Shipment| {
        Path::new(&other.name).starts_with(&shipment.name)
            || Path::new(&shipment.name).starts_with(&other.name)
    };
    match found.iter().find(clashes) {
        Some(other) if *other == shipment => {}
        Some(other) => {
            return Err(Error::refused(format!(
                "{} and {} would both be shipped as {}; rename one with PATH#NAME",
                other.source,
                shipment.source,
                shipment.name.display()
            )));
        }
        None => found.push(shipment),
    }
    Ok(())
}

/// A relative path without its `.` parts, if it leads below where it starts.
pub fn below(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let inside: Option<PathBuf> =
        parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect();
    inside.filter(|inside| inside != Path::new(""))
}
