//! The files that a task leaves for the output, and the rules that they must meet.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::part_files::Extent;
use crate::job::Settings;
use crate::messages::error::Error;
use crate::storage::remote::{Draft, Receipt, SUCCESS, Store};
use crate::storage::walk;

/// Tells whether two tasks have written the same side file. A part has none, since only one task writes it.
pub type Digest = Option<[u8; blake3::OUT_LEN]>;

pub struct TaskFile<'a> {
    pub path: &'a Path,
    /// Its path in the output.
    pub name: &'a Path,
    pub length: u64,
    pub digest: Digest,
}

/// A file that its task has sent to the output's store.
#[derive(Debug, Serialize, Deserialize)]
pub struct SentFile {
    pub receipt: Receipt,
    pub digest: Digest,
}

impl<'a> TaskFile<'a> {
    /// None for an empty `_SUCCESS`, which the commit writes itself.
    pub fn new(path: &'a Path, name: &'a Path, length: u64, settings: &Settings) -> io::Result<Option<Self>> {
        if name == Path::new(SUCCESS) && settings.marks_success {
            return match length {
                0 => Ok(None),
                _ => Err(refusal(name, "that name is the job's own mark of success")),
            };
        }
        let digest = match settings.part_names.is_part(name) {
            true => None,
            false => Some(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().into()),
        };
        Ok(Some(Self { path, name, length, digest }))
    }

    pub fn remote_name(&self) -> io::Result<&str> {
        self.name.to_str().ok_or_else(|| refusal(self.name, "a store takes only names that are UTF-8"))
    }

    pub fn send(&self, store: &dyn Store, draft: &Draft) -> io::Result<SentFile> {
        Ok(SentFile { receipt: store.send(draft, self.remote_name()?, self.path)?, digest: self.digest })
    }
}

/// Gives `take` each file in a task's folder. Returns how much the folder held.
pub fn each_file(
    folder: &Path,
    settings: &Settings,
    take: &mut dyn FnMut(TaskFile<'_>) -> io::Result<()>,
) -> io::Result<Extent> {
    // A link may lead to a neighbour, so all are replaced by copies before anything moves.
    for entry in walk(folder) {
        let entry = entry?;
        if !entry.file_type().is_file() && !entry.file_type().is_dir() {
            replace_link(entry.path())
                .map_err(|error| refusal(Path::new(entry.file_name()), &error.to_string()))?;
        }
    }
    let mut found = Extent::default();
    for entry in walk(folder) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let (name, length) =
                (entry.path().strip_prefix(folder).unwrap_or(entry.path()), entry.metadata()?.len());
            TaskFile::new(entry.path(), name, length, settings)?.map_or(Ok(()), &mut *take)?;
            found.add_file(length);
        }
    }
    Ok(found)
}

/// Fails unless a part's files were `found` as their writer reported them.
pub fn check_whole(written: Extent, found: Extent) -> io::Result<()> {
    if found == written {
        return Ok(());
    }
    Err(io::Error::other(format!("a task wrote {written}, but there are now {found}")))
}

pub fn refusal(side_file: &Path, cause: &str) -> io::Error {
    Error::refused(format!("{}: {cause}", side_file.display())).into()
}

/// What a link leads to may be gone once the job is.
fn replace_link(link: &Path) -> io::Result<()> {
    let target = link.canonicalize()?;
    if !target.metadata()?.is_file() {
        return Err(io::Error::other("a side file must be a plain file, or a link to one"));
    }
    fs::remove_file(link)?;
    fs::copy(target, link).map(drop)
}
