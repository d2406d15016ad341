//! From files to splits.

use std::io::{self, Read};
use std::iter::repeat;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::piece::{ALL_RECORDS, InputFile, Piece, Split, SplitId};
use super::reading::Reading;
use crate::format::kind::Schema;
use crate::format::source::Source;
use crate::job::Settings;
use crate::messages::error::{Error, Result};
use crate::storage::Location;

/// Each split costs a process, so more than this is surely a mistake in the split size.
const MAX_SPLITS: u64 = 10_000_000;

/// As on a cluster, asking for more mappers makes the splits of an input of `bytes` smaller.
pub fn split_size(settings: &Settings, bytes: u64) -> u64 {
    match settings.wanted_maps {
        Some(maps) => settings.split_size.min((bytes / maps).max(settings.least_split_size)),
        None => settings.split_size,
    }
}

/// Cuts files of the given lengths into splits. Also returns the types of their records, if there is a file.
pub fn split_files(
    reading: &Reading,
    files: Vec<(InputFile, u64)>,
    size: u64,
) -> Result<(Vec<Split>, Option<Schema>)> {
    let settings = &reading.settings;
    if files.iter().map(|(_, length)| length / size).sum::<u64>() > MAX_SPLITS {
        return Err(Error::refused(
            "the input makes more than the limit of 10,000,000 splits; raise -splitSize",
        ));
    }
    let earlier_outputs: Vec<_> = settings.earlier_outputs.iter().map(Location::canonical).collect();
    let is_earlier_output =
        |file: &Location| earlier_outputs.iter().any(|output| file.canonical().way_from(output).is_some());
    let mut splits: Vec<Split> = Vec::new();
    let (mut last_length, mut first_schema) = (0, None);
    for (file, length) in files {
        let is_verbatim = file.name().is_some_and(is_earlier_output);
        let reader = reading.reader(is_verbatim);
        let source = OpenedOnUse { open: &|| reading.open(&file), source: OnceLock::new() };
        let ranges: Vec<_> = match file.name().and_then(|name| settings.variation.sample_of(name)) {
            Some(stretches) => stretches
                .iter()
                .flat_map(|stretch| repeat(stretch.range.clone()).zip(stretch.split(size)))
                .collect(),
            None => reading
                .named(&file, &source, |named| reader.splits(named, length, size))?
                .into_iter()
                .zip(repeat(ALL_RECORDS))
                .collect(),
        };
        let schema = reading.about(&file, || reader.schema(&source))?;
        let first = *first_schema.get_or_insert(schema);
        if first != schema && !settings.map.is_streamed() {
            let name = file.show(&settings.paths);
            return Err(Error::refused(format!(
                "cannot read {name}: its types, {schema:?}, are not the first file's, {first:?}"
            )));
        }
        // Files under /proc, and on some FUSE mounts, only claim to be empty.
        let may_hold_more = length == 0 && matches!(file, InputFile::Stored(Location::Local(_), _));
        for (range, records) in ranges {
            if splits.is_empty() || !settings.combine_files || last_length >= size {
                splits.push(Split { pieces: Vec::with_capacity(1) });
                last_length = 0;
            }
            last_length += range.end - range.start;
            let (id, range) = (splits.len() - 1, if may_hold_more { 0..u64::MAX } else { range });
            splits[id].pieces.push(Piece {
                is_verbatim,
                records,
                ..Piece::new(SplitId(id), file.clone(), range)
            });
        }
    }
    Ok((splits, first_schema))
}

/// Most files are planned without being opened.
struct OpenedOnUse<'a> {
    open: &'a (dyn Fn() -> io::Result<Arc<dyn Source + Send>> + Sync),
    source: OnceLock<Arc<dyn Source + Send>>,
}

impl OpenedOnUse<'_> {
    fn opened(&self) -> io::Result<&Arc<dyn Source + Send>> {
        match self.source.get() {
            Some(source) => Ok(source),
            None => (self.open)().map(|source| self.source.get_or_init(|| source)),
        }
    }
}

impl Source for OpenedOnUse<'_> {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        self.opened()?.open(wanted)
    }

    fn length(&self) -> io::Result<u64> {
        self.opened()?.length()
    }
}
