//! Copying and moving files and trees without harm to their sources.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use nix::errno::Errno;

use super::access;
use super::arguments::FsArgs;
use super::draft::Draft;
use super::shell::{FsResult, Shell};
use super::write::{is_stream, pour_item, write_settled};
use crate::storage;
use crate::storage::remote::SUCCESS;
use crate::tools::stand_in::file_status::{FileId, FileStatus};
use crate::tools::stand_in::path_error::PathResult;
use crate::tools::stand_in::place::{FsPath, Item};

pub const IS_SOURCE: &str = "Is also a source";

pub struct Copier {
    overwrites: bool,
    pub preserves: bool,
    /// What the command line names as sources, which no copy may replace.
    sources: BTreeSet<FileId>,
    /// The folders being read and written. To meet one again is to go round in circles.
    open_folders: Vec<FileId>,
}

impl Copier {
    pub fn new(args: &FsArgs<'_>, sources: &[Item]) -> Self {
        let sources = sources.iter().map(|source| source.status.id.clone()).collect();
        Self { overwrites: args.has("-f"), preserves: args.has("-p"), sources, open_folders: Vec::new() }
    }

    /// Copies a file, or a folder. A folder that exists is added to.
    pub fn copy(&mut self, shell: &mut Shell, source: &Item, target: &FsPath) -> FsResult {
        let old = target.find()?;
        if let Some(old) = &old {
            self.check_old(source, old)?;
        }
        if !source.is_dir() {
            return self.copy_file(shell, source, target, old.as_ref());
        }
        check_not_inside(source, target)?;
        match old {
            Some(old) => self.each_child(shell, source, Some(old.status.id), |copier, shell, child| {
                copier.copy(shell, child, &target.child(child.place.name()))
            }),
            None if target.is_stored() => self.upload_folder(shell, source, target),
            None => {
                let draft = shell.drafts.beside(target)?;
                self.fill(shell, source, &draft.path, target)?;
                Ok(draft.publish(target, false)?)
            }
        }
    }

    /// Copies `source`, and removes it once all of it is on the disk at `target`.
    pub fn copy_and_remove(&mut self, shell: &mut Shell, source: &Item, target: &FsPath) -> FsResult {
        check_ordinary(source)?;
        if source.is_dir() && target.find()?.is_some() {
            return Err(target.error(Errno::EEXIST).into());
        }
        let (failures, before) = (shell.failures, snapshot(&source.place)?);
        self.copy(shell, source, target)?;
        if shell.failures > failures {
            return Ok(());
        }
        let copy = target.item()?;
        if !target.is_stored() && (copy.is_dir() || !is_stream(&copy)) {
            let path = target.resolved()?.real_path()?;
            let flushed =
                storage::sync_tree(&path).and_then(|()| storage::sync(path.parent().unwrap_or(&path)));
            flushed.map_err(|error| target.error(error))?;
        }
        if snapshot(&source.place)? != before {
            return Err(source.place.refusal("Changed while it was being copied, and so is kept").into());
        }
        Ok(shell.drafts.remove(source)?)
    }

    fn check_old(&self, source: &Item, old: &Item) -> FsResult {
        let id = &old.status.id;
        let error = match (source.is_dir(), old.is_dir()) {
            (true, false) => old.place.error(Errno::ENOTDIR),
            (false, is_dir) if is_dir || !self.overwrites => old.place.error(Errno::EEXIST),
            _ if *id == source.status.id || self.sources.contains(id) || self.open_folders.contains(id) => {
                old.place.refusal(IS_SOURCE)
            }
            _ => return Ok(()),
        };
        Err(error.into())
    }

    fn copy_file(&self, shell: &mut Shell, source: &Item, target: &FsPath, old: Option<&Item>) -> FsResult {
        if target.is_stored() {
            let (file, _draft) = on_this_machine(shell, source, target)?;
            return Ok(target.on_store(|store, path| store.put(path, &file))?);
        }
        let settle = |copy: &File| self.settle(copy, &source.status, old.map(|old| &old.status));
        write_settled(shell, target, old, |copy| pour_item(source, copy, target), settle)
    }

    fn settle(&self, copy: &File, source: &FileStatus, old: Option<&FileStatus>) -> io::Result<()> {
        if !self.preserves {
            return access::settle(copy, old, &[source]);
        }
        access::keep_times(copy, source)?;
        access::settle(copy, Some(source), old.as_slice())
    }

    /// Copies `source` to `path` in a draft, where it needs no draft of its own.
    fn fill(&mut self, shell: &mut Shell, source: &Item, path: &Path, target: &FsPath) -> FsResult {
        let failed = |error: io::Error| target.error(error);
        let copy = if source.is_dir() {
            fs::create_dir(path).map_err(failed)?;
            self.each_child(shell, source, None, |copier, shell, child| {
                let name = child.place.name();
                let filled = copier.fill(shell, child, &path.join(name), &target.child(name));
                if filled.is_err() {
                    // Failing to remove a half-written file must stop the folder from being published.
                    storage::if_present(storage::remove_all(&path.join(name)))?;
                }
                filled
            })?;
            File::open(path).map_err(failed)?
        } else {
            let mut copy = File::create_new(path).map_err(failed)?;
            pour_item(source, &mut copy, target)?;
            copy
        };
        Ok(self.settle(&copy, &source.status, None).map_err(failed)?)
    }

    /// Makes a new folder on a store as a job makes its output: nothing shows until every file has been sent.
    fn upload_folder(&self, shell: &mut Shell, source: &Item, target: &FsPath) -> FsResult {
        let upload = target.on_store(|store, path| store.begin(path, false))?;
        let (mut folders, mut marker) = (Vec::new(), None);
        source.walk(&mut |found| -> FsResult<bool> {
            let item = found?;
            check_ordinary(item)?;
            let inside = item.place.path().strip_prefix(source.place.path()).map_err(io::Error::other)?;
            let name = inside.to_str().ok_or_else(|| item.place.refusal("A store's names must be UTF-8"))?;
            if item.is_dir() {
                folders.extend(item.place.names()?.is_empty().then(|| target.child(name.as_ref())));
            } else if name == SUCCESS {
                marker = Some(item.place.item()?);
            } else {
                let (file, _draft) = on_this_machine(shell, item, target)?;
                upload.add(name, &file).map_err(|error| target.error(error))?;
            }
            Ok(true)
        })?;
        upload.commit(false).map_err(|error| target.error(error))?;
        // Only a folder with nothing in it needs a key of its own.
        folders.iter().try_for_each(FsPath::create_folders)?;
        marker.map_or(Ok(()), |marker| self.copy_file(shell, &marker, &target.child(SUCCESS.as_ref()), None))
    }

    /// `_SUCCESS` is copied last, and only if all the rest was.
    fn each_child(
        &mut self,
        shell: &mut Shell,
        source: &Item,
        target: Option<FileId>,
        mut copy: impl FnMut(&mut Self, &mut Shell, &Item) -> FsResult,
    ) -> FsResult {
        if self.open_folders.contains(&source.status.id) {
            return Err(source.place.error(Errno::ELOOP).into());
        }
        let mut children = source.place.children()?;
        children.sort_by_key(|child| child.place.name() == SUCCESS);
        let (depth, failures) = (self.open_folders.len(), shell.failures);
        self.open_folders.push(source.status.id.clone());
        self.open_folders.extend(target);
        for child in &children {
            if child.place.name() != SUCCESS || shell.failures == failures {
                let outcome = check_ordinary(child).and_then(|()| copy(self, shell, child));
                shell.carry_on(outcome)?;
            }
        }
        self.open_folders.truncate(depth);
        Ok(())
    }
}

/// A local file with the content of `source`, to be sent to `target`. It lasts as long as the draft, if it is one.
fn on_this_machine(shell: &mut Shell, source: &Item, target: &FsPath) -> FsResult<(PathBuf, Option<Draft>)> {
    if source.is_file() && !source.place.is_stored() {
        return Ok((source.place.real_path()?, None));
    }
    let draft = shell.drafts.beside(target)?;
    pour_item(source, &mut draft.create_file().map_err(|error| target.error(error))?, target)?;
    Ok((draft.path.clone(), Some(draft)))
}

/// What changes when anything that a move would remove does.
fn snapshot(top: &FsPath) -> PathResult<Vec<(FileId, u64, Timestamp, String)>> {
    let mut found = Vec::new();
    top.item()?.walk(&mut |item| {
        let Item { status, is_link, .. } = item?;
        found.push((status.id.clone(), status.size, status.modified, status.version.clone()));
        Ok(!is_link)
    })?;
    Ok(found)
}

/// Refuses a pipe or device found in a folder, since reading it may never end.
pub fn check_ordinary(item: &Item) -> FsResult {
    if item.is_dir() || item.is_file() {
        return Ok(());
    }
    item.place.status()?;
    Err(item.place.refusal("Is not a regular file").into())
}

/// Refuses a `target` below the folder `source`, however the two are spelt.
pub fn check_not_inside(source: &Item, target: &FsPath) -> FsResult {
    let mut is_inside = false;
    if target.is_stored() {
        is_inside = target.location().is_within(&source.place.location());
    } else {
        // Through a bind mount, one folder has two real paths.
        for folder in target.real_path()?.ancestors().skip(1) {
            is_inside |= FsPath::local(folder.into(), target.shown.clone()).status()?.id == source.status.id;
        }
    }
    if is_inside { Err(target.refusal("Is a subdirectory of its source").into()) } else { Ok(()) }
}
