//! Copying files and trees without harm to their sources.

use std::collections::HashSet;
use std::fs::{File, FileTimes, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;

use cap_std::fs::{Dir, MetadataExt};
use nix::errno::Errno;

use super::arguments::FsArgs;
use super::shell::{FsResult, Shell};
use super::staged;
use crate::tools::stand_in::place::{ConfinedPath, FileId, Item, identity};

pub struct Copier {
    overwrites: bool,
    preserves: bool,
    /// What the command line names as sources, which no copy may replace.
    sources: HashSet<FileId>,
    /// The folders being read and written. To meet one again is to go round in circles.
    open_folders: Vec<FileId>,
}

impl Copier {
    pub fn new(args: &FsArgs<'_>, sources: &[Item]) -> Self {
        let sources = sources.iter().map(Item::identity).collect();
        Self { overwrites: args.has("-f"), preserves: args.has("-p"), sources, open_folders: Vec::new() }
    }

    /// Copies a file, or a folder. A folder that exists is added to.
    pub fn copy(&mut self, shell: &mut Shell, source: &Item, target: &ConfinedPath) -> FsResult {
        let old = target.find()?;
        if let Some(old) = &old {
            self.check_old(source, old)?;
        }
        if !source.is_dir() {
            return staged::write_file(target, old.as_ref(), |file| self.fill_file(source, file, target));
        }
        check_not_inside(source, target)?;
        if old.is_none() {
            return staged::write_folder(target, |folder| self.fill_folder(shell, source, folder, target));
        }
        self.each_child(shell, source, &target.open_folder()?, |copier, shell, child| {
            copier.copy(shell, child, &target.child(child.place.name()))
        })
    }

    fn check_old(&self, source: &Item, old: &Item) -> FsResult {
        let id = old.identity();
        let error = match (source.is_dir(), old.is_dir()) {
            (true, false) => old.place.error(Errno::ENOTDIR),
            (false, is_dir) if is_dir || !self.overwrites => old.place.error(Errno::EEXIST),
            _ if id == source.identity() || self.sources.contains(&id) || self.open_folders.contains(&id) => {
                old.place.refusal(IS_SOURCE)
            }
            _ => return Ok(()),
        };
        Err(error.into())
    }

    fn fill_file(&self, source: &Item, file: &mut File, target: &ConfinedPath) -> FsResult {
        pour(&mut source.place.open()?, file, target)?;
        if self.preserves {
            preserve(source, file).map_err(|error| target.error(error))?;
        }
        Ok(())
    }

    /// Fills a folder that has no name yet, so its files need no staging of their own.
    fn fill_folder(
        &mut self,
        shell: &mut Shell,
        source: &Item,
        folder: &Dir,
        target: &ConfinedPath,
    ) -> FsResult {
        self.each_child(shell, source, folder, |copier, shell, child| {
            let name = child.place.name();
            let target = target.child(name);
            let filled = if child.is_dir() {
                let inner = staged::create_folder(folder, name).map_err(|error| target.error(error))?;
                copier.fill_folder(shell, child, &inner, &target)
            } else {
                let mut file =
                    staged::create_file(folder, name, 0o666).map_err(|error| target.error(error))?;
                copier.fill_file(child, &mut file, &target)
            };
            if filled.is_err() {
                // Failing to remove a half-written file must stop the folder from being published.
                if child.is_dir() { folder.remove_dir_all(name) } else { folder.remove_file(name) }?;
            }
            filled
        })?;
        if self.preserves {
            let preserved = folder.open(".").and_then(|folder| preserve(source, &folder.into_std()));
            preserved.map_err(|error| target.error(error))?;
        }
        Ok(())
    }

    fn each_child(
        &mut self,
        shell: &mut Shell,
        source: &Item,
        target: &Dir,
        mut copy: impl FnMut(&mut Self, &mut Shell, &Item) -> FsResult,
    ) -> FsResult {
        if self.open_folders.contains(&source.identity()) {
            return Err(source.place.error(Errno::ELOOP).into());
        }
        let children = source.place.children()?;
        let depth = self.open_folders.len();
        self.open_folders.extend([source.identity(), identity(&target.dir_metadata()?)]);
        let outcome = children.iter().try_for_each(|child| {
            let outcome = check_ordinary(child).and_then(|()| copy(self, shell, child));
            shell.carry_on(outcome)
        });
        self.open_folders.truncate(depth);
        outcome
    }
}

pub const IS_SOURCE: &str = "Is also a source";

pub fn pour(source: &mut impl Read, file: &mut File, target: &ConfinedPath) -> FsResult {
    Ok(io::copy(source, file).map(drop).map_err(|error| target.error(error))?)
}

/// Refuses a pipe or device found in a folder, since reading it may never end.
pub fn check_ordinary(item: &Item) -> FsResult {
    if item.is_dir() || item.metadata.is_file() {
        return Ok(());
    }
    item.place.metadata()?;
    Err(item.place.refusal("Is not a regular file").into())
}

/// Refuses a `target` below the folder `source`, however the two are spelt.
pub fn check_not_inside(source: &Item, target: &ConfinedPath) -> FsResult {
    for folder in target.real_path()?.ancestors().skip(1) {
        let folder = ConfinedPath::local(folder.into(), target.shown.clone());
        if identity(&folder.metadata()?) == source.identity() {
            return Err(target.refusal("Is a subdirectory of its source").into());
        }
    }
    Ok(())
}

fn preserve(source: &Item, file: &File) -> io::Result<()> {
    let (accessed, modified) = (source.metadata.accessed()?, source.metadata.modified()?);
    file.set_times(FileTimes::new().set_accessed(accessed.into_std()).set_modified(modified.into_std()))?;
    file.set_permissions(Permissions::from_mode(source.metadata.mode() & 0o1777))
}
