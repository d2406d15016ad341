//! The files in a folder and its subfolders, in any store.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use crate::storage::{Listed, Location, Stores};

/// The files at or under `root`, in the order of their paths.
pub fn walk(
    root: &Location,
    stores: &Stores,
    is_wanted: &dyn Fn(&Location) -> bool,
) -> io::Result<Vec<Listed>> {
    let (mut files, mut pending) = (Vec::new(), Vec::from_iter(stores.stat(root)?));
    while let Some(entry) = pending.pop() {
        if entry.is_dir {
            let is_listed = |name: &OsStr| {
                let location = entry.location.join(name);
                is_wanted(&location) && location.as_local().is_none_or(Path::exists)
            };
            pending.extend(stores.list(&entry.location, &is_listed)?);
        } else {
            files.push(entry);
        }
    }
    files.sort_by(|one, other| one.location.cmp(&other.location));
    Ok(files)
}
