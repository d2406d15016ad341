//! The input on its way to the cluster.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::engine::plan::InputFile;
use crate::engine::plan::Plan;
use crate::engine::plan::Splits;
use crate::format::codec::Codec;
use crate::messages::error::{Context, Result};
use crate::storage::Location;

/// Hadoop reads a path as a list, a glob and a URL, so only these are sure to mean themselves.
fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "._-=+@".contains(letter)
}

/// What a name lacks for Hadoop to know its codec. Hadoop knows only one ending for each, such as `.gz` and not `.gzip`.
fn missing_suffix(name: &str) -> &'static str {
    let suffix = Codec::of_file(name.as_bytes()).ok().flatten().map(Codec::suffix);
    suffix.filter(|suffix| !name.ends_with(suffix)).unwrap_or_default()
}

/// Whether Hadoop can be given the file's own URL.
pub fn is_read_in_place(file: &Location) -> bool {
    matches!(file, Location::Remote { root, path }
        if root.starts_with("hdfs:")
            && missing_suffix(path).is_empty()
            && path.chars().all(|letter| letter == '/' || is_plain(letter)))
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
        let tail = own_name.replace(|letter| !is_plain(letter), "_") + missing_suffix(&own_name);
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
