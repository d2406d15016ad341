//! What `-overwrite` must never remove.

use std::path::Path;

use crate::job::{FileRole, Inputs, Settings};
use crate::messages::error::{Error, Result};
use crate::storage::{Location, Stores};

/// Refuses an `output` that is or holds something that the job needs, however either is spelt or linked.
pub fn check(output: &Location, settings: &Settings, inputs: &Inputs, stores: &Stores) -> Result<()> {
    let used = settings.files(inputs, stores).into_iter().filter(|file| file.role != FileRole::Written);
    let mut needed: Vec<_> = used.map(|file| (file.role.to_string(), file.location)).collect();
    for (what, folder) in [
        ("the working directory", std::env::current_dir().ok()),
        ("the temporary folder", std::path::absolute(std::env::temp_dir()).ok()),
        ("the home folder", std::env::home_dir()),
    ] {
        needed.extend(folder.map(|folder| (what.into(), Location::local(folder))));
    }
    for (what, location) in needed {
        if would_lose(output, &location, stores) {
            return Err(Error::refused(format!(
                "-overwrite will not replace {output}: it is or holds {what} {location}"
            )));
        }
    }
    Ok(())
}

/// Whether replacing `output` would remove `location`, or any link or folder on the way to it.
pub fn would_lose(output: &Location, location: &Location, stores: &Stores) -> bool {
    let Some(path) = location.as_local() else {
        return location.is_within(output) || is_within_by_another_name(output, location, stores);
    };
    let output = output.canonical();
    let is_inside = |path: &Path| Location::local(path).canonical().way_from(&output).is_some();
    let mut pending = vec![path.to_owned()];
    // Linux follows no more links than this.
    for _ in 0..40 {
        let Some(path) = pending.pop() else { break };
        if is_inside(&path) {
            return true;
        }
        for link in path.ancestors() {
            if let (Ok(target), Some(folder)) = (link.read_link(), link.parent()) {
                if is_inside(folder) {
                    return true;
                }
                pending.push(folder.join(target));
            }
        }
    }
    false
}

/// One HDFS has many names: its hosts', their addresses and its name service's. Two of them that show the
/// same folder with the same time are taken for one.
fn is_within_by_another_name(output: &Location, location: &Location, stores: &Stores) -> bool {
    let is_on_hdfs =
        |place: &Location| matches!(place, Location::Remote { root, .. } if root.starts_with("hdfs:"));
    let version = |folder: &Location| stores.stat(folder).ok().flatten().map(|found| found.version);
    is_on_hdfs(output)
        && is_on_hdfs(location)
        && location.path().starts_with(output.path())
        && version(&location.join(output.path())) == version(output)
}
