//! The files that a job ships into its stages' working folders.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use super::{Job, Properties};
use crate::error::{Error, Result};
use crate::storage::{Location, Paths};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shipment {
    pub source: Location,
    /// Its name in the working folder.
    pub name: OsString,
    pub is_archive: bool,
}

pub(super) fn shipments(job: &Job, properties: &Properties, paths: &Paths) -> Result<Vec<Shipment>> {
    let local = paths.local_only();
    let lists = [
        (&job.files, "tmpfiles", &local, false),
        (&job.archives, "tmparchives", &local, true),
        (&job.cache_file, "mapreduce.job.cache.files", paths, false),
        (&job.cache_archive, "mapreduce.job.cache.archives", paths, true),
    ];
    let mut found = Vec::new();
    for path in &job.file {
        // Unlike the others, -file takes a path as it stands when there is such a file.
        let is_plain = paths.dir.join(path).exists();
        let (path, name) = if is_plain { (path.as_bytes(), None) } else { cut_name(path.as_bytes()) };
        add(&mut found, local.locate(path)?, name, false)?;
    }
    for (flags, property, paths, is_archive) in lists {
        for list in flags.iter().map(OsString::as_os_str).chain(properties.os_str(property)) {
            for entry in list.as_bytes().split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
                let (path, name) = cut_name(entry);
                if !entry.is_empty() {
                    add(&mut found, paths.locate(path)?, name, is_archive)?;
                }
            }
        }
    }
    Ok(found)
}

fn cut_name(entry: &[u8]) -> (&[u8], Option<&OsStr>) {
    match memchr::memrchr(b'#', entry) {
        Some(at) => (&entry[..at], Some(OsStr::from_bytes(&entry[at + 1..])).filter(|name| !name.is_empty())),
        None => (entry, None),
    }
}

fn add(found: &mut Vec<Shipment>, source: Location, name: Option<&OsStr>, is_archive: bool) -> Result<()> {
    let name = name.unwrap_or(source.file_name()).to_owned();
    let mut parts = Path::new(&name).components().filter(|part| *part != Component::CurDir).peekable();
    if parts.peek().is_none() || !parts.all(|part| matches!(part, Component::Normal(_))) {
        return Err(Error::refused(format!(
            "{source} cannot be shipped as {name:?}: give it a plain name with PATH#NAME"
        )));
    }
    let shipment = Shipment { source, name, is_archive };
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
