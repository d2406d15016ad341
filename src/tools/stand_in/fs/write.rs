//! Writing one file, whole or not at all.

use std::fs::File;
use std::io::{self, Read};

use super::access;
use super::shell::{FsResult, Shell};
use crate::tools::stand_in::file_status::FileStatus;
use crate::tools::stand_in::place::{FsPath, Item};

/// Writes the file `target` through `fill`, no more open than its `sources`. `old` is the file that it replaces,
/// whose mode and owner it takes; nothing else is replaced.
pub fn write_file(
    shell: &mut Shell,
    target: &FsPath,
    old: Option<&Item>,
    sources: &[&FileStatus],
    fill: impl FnOnce(&mut File) -> FsResult,
) -> FsResult {
    write_settled(shell, target, old, fill, |file| access::settle(file, old.map(|old| &old.status), sources))
}

/// As [`write_file`], where `settle` gives the new file its mode and owner.
pub fn write_settled(
    shell: &mut Shell,
    target: &FsPath,
    old: Option<&Item>,
    fill: impl FnOnce(&mut File) -> FsResult,
    settle: impl FnOnce(&File) -> io::Result<()>,
) -> FsResult {
    let target = match old {
        Some(old) if is_stream(old) => return fill(&mut target.open_to_append()?),
        Some(old) if old.is_link => &target.resolved()?,
        _ => target,
    };
    let draft = shell.drafts.beside(target)?;
    let mut file = draft.create_file().map_err(|error| target.error(error))?;
    fill(&mut file)?;
    settle(&file).map_err(|error| target.error(error))?;
    Ok(draft.publish(target, old.is_some())?)
}

/// Whether `item` is a device, a pipe or /dev/stdout, which are written to and never replaced.
pub fn is_stream(item: &Item) -> bool {
    !item.is_file() || (item.is_link && item.status.is_stdout())
}

pub fn pour(source: &mut impl Read, file: &mut File, target: &FsPath) -> FsResult {
    Ok(io::copy(source, file).map(drop).map_err(|error| target.error(error))?)
}

pub fn pour_item(source: &Item, file: &mut File, target: &FsPath) -> FsResult {
    let content = source.open()?;
    match content.file() {
        // The kernel copies between files.
        Some(mut local) => pour(&mut local, file, target),
        None => {
            pour(&mut content.open(0..u64::MAX).map_err(|error| source.place.error(error))?, file, target)
        }
    }
}
