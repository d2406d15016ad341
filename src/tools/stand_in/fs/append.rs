//! `-appendToFile`, which adds all of its input or none, and takes turns with other such commands.
//!
//! The input is gathered in a draft first. Then, under a lock on the target, a short addition goes in with one
//! write. A longer one could be cut by a signal, so it is joined to a copy of the target, which replaces it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use nix::errno::Errno;

use super::access;
use super::arguments::FsArgs;
use super::shell::{FsResult, Shell};
use super::transfer::{local_sources, old_file, remote_target};
use super::write::{is_stream, pour, pour_item, write_file};
use crate::tools::stand_in::file_status::FileStatus;

const LONGEST_SINGLE_WRITE: u64 = 64 << 10;

pub fn append(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = remote_target(shell, target)?;
    if target.is_stored() {
        return Err(target.refusal("Append is not supported on this file system").into());
    }
    let reads_stdin = paths == [b"-"];
    let sources = if reads_stdin { Vec::new() } else { local_sources(shell, paths)? };
    if shell.failures > 0 {
        return Ok(());
    }
    if let Some(folder) = sources.iter().find(|source| source.is_dir()) {
        return Err(folder.place.error(Errno::EISDIR).into());
    }
    let gather = |file: &mut File| match reads_stdin {
        true => pour(&mut io::stdin().lock(), file, &target),
        false => sources.iter().try_for_each(|source| pour_item(source, file, &target)),
    };
    if old_file(&target, &sources)?.is_some_and(|old| is_stream(&old)) {
        return gather(&mut target.open_to_append()?);
    }
    target.create_parents()?;
    let failed = |error: io::Error| target.error(error);
    let draft = shell.drafts.beside(&target)?;
    let mut addition = draft.create_file().map_err(failed)?;
    gather(&mut addition)?;

    if target.find()?.is_none() {
        let models: Vec<_> = sources.iter().map(|source| &source.status).collect();
        access::settle(&addition, None, &models).map_err(failed)?;
        match draft.publish(&target, false) {
            Err(error) if error.is_taken() => {}
            published => return Ok(published?),
        }
    }
    let (locked, old) = loop {
        let file = target.open_to_append()?;
        file.lock().map_err(failed)?;
        // Whoever had the lock before may have replaced the file.
        let now = target.item()?;
        if now.status.id == FileStatus::of(&file).map_err(failed)?.id {
            break (file, now);
        }
    };
    if addition.metadata().map_err(failed)?.len() <= LONGEST_SINGLE_WRITE {
        return Ok(add_in_place(&locked, old.size(), &draft.path).map_err(failed)?);
    }
    write_file(shell, &target, Some(&old), &[], |joined| {
        pour_item(&old, joined, &target)?;
        pour(&mut File::open(&draft.path).map_err(failed)?, joined, &target)
    })
}

/// If the disk is full, the file is cut back to its old `length`.
fn add_in_place(mut file: &File, length: u64, addition: &Path) -> io::Result<()> {
    file.write_all(&fs::read(addition)?).inspect_err(|_| drop(file.set_len(length)))
}
