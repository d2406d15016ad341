//! `-mkdir`, `-touch`, `-touchz`, `-setrep`, `-rm` and `-rmdir`.

use std::fs;
use std::io::ErrorKind;
use std::num::NonZeroU16;
use std::time::SystemTime;

use nix::errno::Errno;

use super::arguments::FsArgs;
use super::shell::{FsFailure, FsResult, Shell};
use super::write::write_file;
use crate::storage;
use crate::tools::stand_in::place::FsPath;

pub fn mkdir(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.each_place(args.operands, |_, place| {
        Ok(match place.find()? {
            Some(item) if !item.is_dir() => Err(place.error(Errno::ENOTDIR)),
            Some(_) if args.has("-p") => Ok(()),
            Some(_) => Err(place.error(Errno::EEXIST)),
            None if args.has("-p") || place.is_stored() => place.create_folders(),
            None => fs::create_dir(place.real_path()?).map_err(|error| place.error(error)),
        }?)
    })
}

pub fn touchz(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.each_place(args.operands, |shell, place| match place.find()? {
        Some(item) if item.is_dir() => Err(place.error(Errno::EISDIR).into()),
        Some(item) if item.size() > 0 => Err(place.refusal("Not a zero-length file").into()),
        old => touch_one(shell, place, old.is_some()),
    })
}

pub fn touch(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.each_place(args.operands, |shell, place| match place.find()? {
        None if args.has("-c") => Ok(()),
        old => touch_one(shell, place, old.is_some()),
    })
}

fn touch_one(shell: &mut Shell, place: &FsPath, exists: bool) -> FsResult {
    let file = match (exists, place.is_stored()) {
        // An object's time cannot be set.
        (true, true) => return Ok(()),
        (false, true) => return write_file(shell, place, None, &[], |_| Ok(())),
        (true, false) => place.open()?,
        (false, false) => place.open_to_append()?,
    };
    Ok(file.set_modified(SystemTime::now()).map_err(|error| place.error(error))?)
}

/// Every file has one replica whatever is asked, so this only checks its operands.
pub fn setrep(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    let (count, paths) = args.setting_and_paths();
    if String::from_utf8_lossy(count).parse::<NonZeroU16>().is_err() {
        return Err(FsFailure::Usage("replication must be a positive integer".into()));
    }
    shell.each_item(paths, |_, _| Ok(()))
}

pub fn rm(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.ignores_missing = args.has("-f");
    shell.each_item(args.operands, |shell, item| {
        if item.is_dir() && !(args.has("-r") || args.has("-R")) {
            return Err(item.place.error(Errno::EISDIR).into());
        }
        shell.drafts.remove(&item)?;
        // Nobody may be reading, and the other paths must go all the same.
        let _ = shell.print(&[b"Deleted ", &item.place.shown]);
        Ok(())
    })
}

pub fn rmdir(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    // What a killed command left would keep a folder from being empty.
    storage::sweep();
    shell.each_item(args.operands, |shell, item| {
        let place = &item.place;
        let removed = match place.is_stored() {
            true if !item.is_dir() => Err(Errno::ENOTDIR.into()),
            true if !place.children()?.is_empty() => Err(Errno::ENOTEMPTY.into()),
            true => return Ok(shell.drafts.remove(&item)?),
            false => fs::remove_dir(place.real_path()?),
        };
        match removed {
            Err(error)
                if error.kind() == ErrorKind::DirectoryNotEmpty && args.has("--ignore-fail-on-non-empty") =>
            {
                Ok(())
            }
            removed => Ok(removed.map_err(|error| place.error(error))?),
        }
    })
}
