//! What `-overwrite` must never remove.

use std::path::{Path, PathBuf};

use crate::engine::plan::Inputs;
use crate::job::Settings;
use crate::messages::error::{Error, Result};
use crate::storage::Location;

/// Refuses an `output` that is or holds something that the job needs, however either is spelt or linked.
pub fn check(output: &Location, settings: &Settings, inputs: &Inputs) -> Result<()> {
    let dir = &settings.paths.dir;
    let local = |paths: Vec<PathBuf>| paths.into_iter().map(Location::local).collect::<Vec<_>>();
    let words = settings.processes().flat_map(|link| link.command.words());
    let files = inputs.files.iter().map(|file| &file.location);
    let needed = [
        ("the working directory", local([dir.clone()].into_iter().chain(std::env::current_dir()).collect())),
        ("the input", inputs.folders.iter().chain(files).cloned().collect()),
        ("the input", local(Vec::from_iter(settings.job.input.is_empty().then(|| "/dev/stdin".into())))),
        ("the shipped file", settings.shipments.iter().map(|shipment| shipment.source.clone()).collect()),
        ("a stage's file", local(words.map(|word| dir.join(word)).filter(|path| path.is_file()).collect())),
        ("the -conf file", local(settings.job.conf.iter().map(|path| dir.join(path)).collect())),
        ("the -keep folder", local(settings.job.keep.iter().map(|path| dir.join(path)).collect())),
        ("the temporary folder", local(Vec::from_iter(std::path::absolute(std::env::temp_dir())))),
        ("the home folder", local(Vec::from_iter(std::env::home_dir()))),
    ];
    for (what, locations) in needed {
        if let Some(lost) = locations.iter().find(|location| would_lose(output, location)) {
            return Err(Error::refused(format!(
                "-overwrite will not replace {output}: it is or holds {what} {lost}"
            )));
        }
    }
    Ok(())
}

/// `output` has no links in it. A path is lost with its target, or with any link or folder on the way there.
fn would_lose(output: &Location, location: &Location) -> bool {
    let (Some(output), Some(path)) = (output.as_local(), location.as_local()) else {
        return location.is_within(output);
    };
    let is_inside = |path: &Path| path.canonicalize().is_ok_and(|real| real.starts_with(output));
    let mut on_the_way = path.ancestors().take_while(|step| step.file_name().is_some());
    on_the_way.any(is_inside) || is_inside(path)
}
