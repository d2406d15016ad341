//! Recognising the tables that only their own log can make sense of.

use std::ffi::OsStr;
use std::io;

use crate::format::input::is_column_folder;
use crate::storage::{Listed, Location, Stores};

/// The folder of the table that `entry` is, or is a part of.
pub fn table_root(entry: &Listed) -> Location {
    let path = entry.location.path();
    let mut folders = path.ancestors().skip(usize::from(!entry.is_dir));
    entry
        .location
        .join(folders.find(|folder| !folder.file_name().is_some_and(is_column_folder)).unwrap_or(path))
}

/// The kind of the table at `root`, if its files hold rows that a log has deleted or replaced.
pub fn logged_table(root: &Location, stores: &Stores) -> io::Result<Option<&'static str>> {
    for (log, kind) in [("_delta_log", "a Delta"), (".hoodie", "a Hudi")] {
        if stores.stat(&root.join(log))?.is_some() {
            return Ok(Some(kind));
        }
    }
    let metadata = root.join(if root.file_name() == "data" { "../metadata" } else { "metadata" });
    let is_version = |name: &OsStr| name.to_string_lossy().contains(".metadata.json");
    let is_iceberg = stores.stat(&metadata)?.is_some_and(|found| found.is_dir)
        && !stores.list(&metadata, &is_version)?.is_empty();
    Ok(is_iceberg.then_some("an Iceberg"))
}
