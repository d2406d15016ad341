//! The sub-commands that take sources and a target.

use std::io::{self, Write};

use nix::errno::Errno;

use super::arguments::FsArgs;
use super::copy::{Copier, IS_SOURCE, check_not_inside, check_ordinary, pour};
use super::shell::{FsResult, Shell};
use super::staged;
use crate::tools::stand_in::place::{ConfinedPath, Item, PathError};

pub fn put(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = remote_target(shell, target)?;
    if paths == [b"-"] {
        return put_stdin(&target, args.has("-f"));
    }
    let sources = local_sources(shell, paths)?;
    copy_all(shell, args, &sources, &target)
}

fn put_stdin(target: &ConfinedPath, overwrites: bool) -> FsResult {
    let old = target.find()?;
    if old.as_ref().is_some_and(|old| old.is_dir() || !overwrites) {
        return Err(target.error(Errno::EEXIST).into());
    }
    target.parent()?.create_folders()?;
    staged::write_file(target, old.as_ref(), |file| pour(&mut io::stdin().lock(), file, target))
}

pub fn get(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = shell.local(target)?;
    let sources = remote_sources(shell, paths)?;
    copy_all(shell, args, &sources, &target)
}

pub fn cp(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = remote_target(shell, target)?;
    let sources = remote_sources(shell, paths)?;
    copy_all(shell, args, &sources, &target)
}

pub fn move_from_local(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = remote_target(shell, target)?;
    let sources = local_sources(shell, paths)?;
    let mut copier = Copier::new(args, &sources);
    each_pair(shell, args, &sources, &target, |shell, source, target| {
        check_ordinary(source)?;
        if source.is_dir() && target.find()?.is_some() {
            return Err(target.error(Errno::EEXIST).into());
        }
        let failures = shell.failures;
        copier.copy(shell, source, target)?;
        if shell.failures == failures { Ok(source.remove()?) } else { Ok(()) }
    })
}

pub fn mv(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = remote_target(shell, target)?;
    let sources = remote_sources(shell, paths)?;
    each_pair(shell, args, &sources, &target, |_, item, target| {
        let source = &item.place;
        if source.is_local() != target.is_local() {
            return Err(source.refusal("Does not match target filesystem").into());
        }
        if item.is_dir() {
            check_not_inside(item, target)?;
        }
        let renamed = crate::sys::rename_new(&source.real_path()?, &target.real_path()?);
        Ok(renamed.map_err(|error| target.error(error))?)
    })
}

pub fn getmerge(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = shell.local(target)?;
    let mut files = Vec::new();
    for source in remote_sources(shell, paths)? {
        let items = if source.is_dir() { source.place.children()? } else { vec![source] };
        files.extend(items.into_iter().filter(|item| !item.is_dir()));
    }
    if shell.failures > 0 {
        return Ok(());
    }
    files.iter().try_for_each(check_ordinary)?;
    let old = old_file(&target, &files)?;
    target.parent()?.create_folders()?;
    staged::write_file(&target, old.as_ref(), |merged| {
        for file in files.iter().filter(|file| file.size() > 0 || !args.has("-skip-empty-file")) {
            pour(&mut file.place.open()?, merged, &target)?;
            if args.has("-nl") {
                merged.write_all(b"\n").map_err(|error| target.error(error))?;
            }
        }
        Ok(())
    })
}

pub fn append(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = remote_target(shell, target)?;
    let reads_stdin = paths == [b"-"];
    let sources = if reads_stdin { Vec::new() } else { local_sources(shell, paths)? };
    if shell.failures > 0 {
        return Ok(());
    }
    if let Some(folder) = sources.iter().find(|source| source.is_dir()) {
        return Err(folder.place.error(Errno::EISDIR).into());
    }
    old_file(&target, &sources)?;
    target.parent()?.create_folders()?;
    let mut file = target.open_to_append()?;
    if reads_stdin {
        return pour(&mut io::stdin().lock(), &mut file, &target);
    }
    sources.iter().try_for_each(|source| pour(&mut source.place.open()?, &mut file, &target))
}

/// The file that is now at `target`. It must not be a folder, nor one of `sources`.
fn old_file(target: &ConfinedPath, sources: &[Item]) -> Result<Option<Item>, PathError> {
    match target.find()? {
        Some(old) if old.is_dir() => Err(target.error(Errno::EISDIR)),
        Some(old) if sources.iter().any(|source| source.identity() == old.identity()) => {
            Err(target.refusal(IS_SOURCE))
        }
        old => Ok(old),
    }
}

fn copy_all(shell: &mut Shell, args: &FsArgs<'_>, sources: &[Item], target: &ConfinedPath) -> FsResult {
    let mut copier = Copier::new(args, sources);
    each_pair(shell, args, sources, target, |shell, source, target| copier.copy(shell, source, target))
}

/// Pairs each source with its own target: its name within `target` if that is a folder, or else `target`.
fn each_pair(
    shell: &mut Shell,
    args: &FsArgs<'_>,
    sources: &[Item],
    target: &ConfinedPath,
    mut act: impl FnMut(&mut Shell, &Item, &ConfinedPath) -> FsResult,
) -> FsResult {
    let old = target.find()?;
    let is_folder = old.as_ref().is_some_and(Item::is_dir);
    // A source that was not found counts too.
    let has_several = sources.len() + shell.failures > 1;
    if !is_folder && !sources.is_empty() && (has_several || args.sources_and_target().1.ends_with(b"/")) {
        return Err(target.error(if old.is_some() { Errno::ENOTDIR } else { Errno::ENOENT }).into());
    }
    sources.iter().try_for_each(|source| {
        let own = match source.place.name() {
            _ if !is_folder => target.clone(),
            name if name.is_empty() => target.child(source.place.resolved()?.name()),
            name => target.child(name),
        };
        let outcome = act(shell, source, &own);
        shell.carry_on(outcome)
    })
}

fn remote_target(shell: &Shell, path: &[u8]) -> Result<ConfinedPath, PathError> {
    let [place] = shell.places(path)?.try_into().map_err(|_| PathError::refusal(path, "Too many matches"))?;
    Ok(place)
}

fn remote_sources(shell: &mut Shell, globs: &[&[u8]]) -> FsResult<Vec<Item>> {
    let mut sources = Vec::new();
    shell.each_item(globs, |_, item| {
        sources.push(item);
        Ok(())
    })?;
    Ok(sources)
}

fn local_sources(shell: &mut Shell, paths: &[&[u8]]) -> FsResult<Vec<Item>> {
    let mut sources = Vec::new();
    for path in paths {
        let found = shell.local(path).and_then(|place| place.item()).map(|item| sources.push(item));
        shell.carry_on(found.map_err(Into::into))?;
    }
    Ok(sources)
}
