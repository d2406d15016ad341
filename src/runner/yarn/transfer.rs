//! The input on its way to the cluster, and the output on its way back.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self};
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::engine::plan::InputFile;
use crate::engine::plan::Plan;
use crate::engine::plan::Splits;
use crate::job::Settings;
use crate::messages::error::{Context, Result};
use crate::storage::Location;
use crate::storage::remote::SUCCESS;

/// Hadoop reads a path as a list, a glob and a URL, so only these are sure to mean themselves.
fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "._-=+@".contains(letter)
}

/// Whether Hadoop can be given the file's own URL.
pub fn is_read_in_place(file: &Location) -> bool {
    matches!(file, Location::Remote { root, path }
        if root.starts_with("hdfs:") && path.chars().all(|letter| letter == '/' || is_plain(letter)))
}

/// Links or copies each other input to `folder/NUMBER-NAME`. Returns what a mapper should call each.
pub fn lay_out_inputs(plan: &Plan, folder: &Path) -> Result<Vec<OsString>> {
    fs::create_dir_all(folder)?;
    let files = match &plan.splits {
        Splits::Piped => vec![&InputFile::Stdin],
        Splits::Known(splits) => {
            let pieces = splits.iter().flat_map(|split| &split.pieces);
            pieces.filter(|piece| piece.range.start == 0).map(|piece| &piece.file).collect()
        }
    };
    for file in &files {
        let source = plan.reading.about(file, || plan.reading.open(file))?;
        plan.reading.named(file, &*source, |named| plan.reading.settings.reader.check_for_hadoop(named))?;
    }
    let mut names = Vec::new();
    for file in files.into_iter().filter(|file| !file.name().is_some_and(is_read_in_place)) {
        let own_name = file.name().map_or("stdin".into(), |name| name.file_name().to_string_lossy());
        // The end of the name says how the file is compressed.
        let tail = own_name.replace(|letter| !is_plain(letter), "_");
        let copy = folder.join(format!("{:08}-{}", names.len(), &tail[tail.len().saturating_sub(100)..]));
        let shown = file.show(&plan.reading.settings.paths);
        let place = || match file {
            InputFile::Stored(Location::Local(path), _) => symlink(path, &copy),
            _ => io::copy(&mut plan.reading.open(file)?.open(0..u64::MAX)?, &mut File::create(&copy)?)
                .map(drop),
        };
        place().context(|| format!("cannot read {shown}"))?;
        names.push(file.name().map_or_else(|| "stdin".into(), Location::uri));
    }
    Ok(names)
}

/// Gives the parts the names that the job asks for. The commit writes its own `_SUCCESS`.
pub fn name_parts(folder: &Path, settings: &Settings) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name == SUCCESS {
            fs::remove_file(entry.path())?;
        } else if let Some(rest) = name.strip_prefix("part-") {
            let (number, suffix) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
            fs::rename(
                entry.path(),
                folder.join(settings.part_names.name(number, settings.reducers == 0, "", suffix)),
            )?;
        }
    }
    Ok(())
}
