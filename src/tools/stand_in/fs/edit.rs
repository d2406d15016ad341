//! `-mkdir`, `-touch`, `-touchz`, `-setrep`, `-rm` and `-rmdir`.

use std::io::ErrorKind;
use std::num::NonZeroU16;
use std::time::SystemTime;

use nix::errno::Errno;

use super::arguments::FsArgs;
use super::shell::{FsFailure, FsResult, Shell};

pub fn mkdir(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.each_place(args.operands, |place| {
        Ok(match place.find()? {
            Some(item) if !item.is_dir() => Err(place.error(Errno::ENOTDIR)),
            _ if args.has("-p") => place.create_folders(),
            Some(_) => Err(place.error(Errno::EEXIST)),
            None => {
                place.parent()?.open_folder()?.create_dir(place.name()).map_err(|error| place.error(error))
            }
        }?)
    })
}

pub fn touchz(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.each_place(args.operands, |place| {
        if place.find()?.is_some_and(|item| item.size() > 0) {
            return Err(place.refusal("Not a zero-length file").into());
        }
        Ok(place.open_to_append()?.set_modified(SystemTime::now()).map_err(|error| place.error(error))?)
    })
}

pub fn touch(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.each_place(args.operands, |place| {
        let file = match place.find()? {
            Some(_) => place.open()?,
            None if args.has("-c") => return Ok(()),
            None => place.open_to_append()?,
        };
        Ok(file.set_modified(SystemTime::now()).map_err(|error| place.error(error))?)
    })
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
        item.remove()?;
        // Nobody may be reading, and the other paths must go all the same.
        let _ = shell.print(&[b"Deleted ", &item.place.shown]);
        Ok(())
    })
}

pub fn rmdir(shell: &mut Shell, args: &FsArgs<'_>) -> FsResult {
    shell.each_item(args.operands, |_, item| {
        match item.place.parent()?.open_folder()?.remove_dir(item.place.name()) {
            Err(error)
                if error.kind() == ErrorKind::DirectoryNotEmpty && args.has("--ignore-fail-on-non-empty") =>
            {
                Ok(())
            }
            removed => Ok(removed.map_err(|error| item.place.error(error))?),
        }
    })
}
