//! The sub-commands that take sources and a target.

use std::io::{self, ErrorKind, Write};

use nix::errno::Errno;

use super::arguments::FsArgs;
use super::copy::{Copier, IS_SOURCE, check_not_inside, check_ordinary};
use super::shell::{FsResult, Shell};
use super::write::{pour, pour_item, write_file};
use crate::sys;
use crate::tools::stand_in::path_error::{PathError, PathResult};
use crate::tools::stand_in::place::{FsPath, Item};

type Transfer = fn(&mut Copier, &mut Shell, &Item, &FsPath) -> FsResult;

pub fn put(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    if paths != [b"-"] {
        return from_local(shell, args, Copier::copy);
    }
    let target = remote_target(shell, target)?;
    let old = target.find()?;
    if old.as_ref().is_some_and(|old| old.is_dir() || !args.has("-f")) {
        return Err(target.error(Errno::EEXIST).into());
    }
    target.create_parents()?;
    write_file(shell, &target, old.as_ref(), &[], |file| pour(&mut io::stdin().lock(), file, &target))
}

pub fn move_from_local(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    from_local(shell, args, Copier::copy_and_remove)
}

pub fn get(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    to_local(shell, args, Copier::copy)
}

pub fn move_to_local(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    to_local(shell, args, Copier::copy_and_remove)
}

pub fn cp(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    between(shell, args, Copier::copy)
}

pub fn mv(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    between(shell, args, |copier, shell, item, target| {
        let source = &item.place;
        if source.scheme != target.scheme {
            return Err(source.refusal("Does not match target filesystem").into());
        }
        if item.is_dir() {
            check_not_inside(item, target)?;
        }
        if !source.is_stored() && !target.is_stored() {
            match sys::rename_new(&source.real_path()?, &target.real_path()?) {
                Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
                renamed => return Ok(renamed.map_err(|error| target.error(error))?),
            }
        }
        copier.preserves = true;
        copier.copy_and_remove(shell, item, target)
    })
}

pub fn getmerge(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let target = shell.local(target)?;
    let files = shell.record_files(paths)?;
    if shell.failures > 0 {
        return Ok(());
    }
    files.iter().try_for_each(check_ordinary)?;
    let old = old_file(&target, &files)?;
    target.create_parents()?;
    let models: Vec<_> = files.iter().map(|file| &file.status).collect();
    write_file(shell, &target, old.as_ref(), &models, |merged| {
        for file in files.iter().filter(|file| file.size() > 0 || !args.has("-skip-empty-file")) {
            pour_item(file, merged, &target)?;
            if args.has("-nl") {
                merged.write_all(b"\n").map_err(|error| target.error(error))?;
            }
        }
        Ok(())
    })
}

/// The file that is now at `target`. It must not be a folder, nor one of `sources`.
pub fn old_file(target: &FsPath, sources: &[Item]) -> PathResult<Option<Item>> {
    match target.find()? {
        Some(old) if old.is_dir() => Err(target.error(Errno::EISDIR)),
        Some(old) if sources.iter().any(|source| source.status.id == old.status.id) => {
            Err(target.refusal(IS_SOURCE))
        }
        old => Ok(old),
    }
}

fn from_local(shell: &mut Shell, args: &FsArgs<'_>, transfer: Transfer) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let (target, sources) = (remote_target(shell, target)?, local_sources(shell, paths)?);
    each_pair(shell, args, &sources, &target, transfer)
}

fn to_local(shell: &mut Shell, args: &FsArgs<'_>, transfer: Transfer) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let (target, sources) = (shell.local(target)?, shell.items(paths)?);
    each_pair(shell, args, &sources, &target, transfer)
}

fn between(shell: &mut Shell, args: &FsArgs<'_>, transfer: Transfer) -> FsResult {
    let (paths, target) = args.sources_and_target();
    let (target, sources) = (remote_target(shell, target)?, shell.items(paths)?);
    each_pair(shell, args, &sources, &target, transfer)
}

/// Pairs each source with its own target: its name within `target` if that is a folder, or else `target`.
fn each_pair(
    shell: &mut Shell,
    args: &FsArgs<'_>,
    sources: &[Item],
    target: &FsPath,
    transfer: Transfer,
) -> FsResult {
    let old = target.find()?;
    // A source that was not found counts too.
    let needs_folder = sources.len() + shell.failures > 1 || args.sources_and_target().1.ends_with(b"/");
    // A store's folders are made by their files.
    let is_folder = old.as_ref().map_or(needs_folder && target.is_stored(), Item::is_dir);
    if needs_folder && !is_folder && !sources.is_empty() {
        return Err(target.error(if old.is_some() { Errno::ENOTDIR } else { Errno::ENOENT }).into());
    }
    let mut copier = Copier::new(args, sources);
    for source in sources {
        let own = match source.place.name() {
            _ if !is_folder => target.clone(),
            name if name.is_empty() && !source.place.is_stored() => {
                target.child(source.place.resolved()?.name())
            }
            name => target.child(name),
        };
        let outcome = transfer(&mut copier, shell, source, &shell.namespace.divert(own)?);
        shell.carry_on(outcome)?;
    }
    Ok(())
}

pub fn remote_target(shell: &Shell, path: &[u8]) -> PathResult<FsPath> {
    let [place] = shell.places(path)?.try_into().map_err(|_| PathError::refusal(path, "Too many matches"))?;
    Ok(place)
}

pub fn local_sources(shell: &mut Shell, paths: &[&[u8]]) -> FsResult<Vec<Item>> {
    let mut sources = Vec::new();
    for path in paths {
        let found = shell.local(path).and_then(|place| place.item());
        sources.extend(shell.or_report(found)?);
    }
    Ok(sources)
}
