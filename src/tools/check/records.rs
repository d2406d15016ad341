//! Comparing two outputs as multisets of records, in bounded memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::quality::FixedState;

use crate::format::input::{InputFormat, NamedSource, Reader};
use crate::format::lines::FieldCut;
use crate::format::output::OutputFormat;
use crate::format::record::RecordSink;
use crate::format::sequence::View;
use crate::job::PartNames;
use crate::messages::error::{Context, Result};
use crate::storage::walk;

const BUCKETS: usize = 1 << 16;
/// The bytes of records that one pass over both outputs holds.
const HELD_BYTES: usize = 8 << 20;
const SHOWN_VALUES: usize = 3;

type Record = (Vec<u8>, Vec<u8>);

/// A job's output folder.
#[derive(Clone)]
pub struct Output {
    pub folder: PathBuf,
    pub format: OutputFormat,
    pub names: PartNames,
}

/// The first key whose records differ.
pub struct Difference {
    pub key: Vec<u8>,
    /// For each side, some of its values that the other has a different number of, with their counts.
    pub values: [Vec<(Vec<u8>, u64)>; 2],
}

impl Output {
    /// The part files, from the folder.
    pub fn parts(&self) -> io::Result<Vec<PathBuf>> {
        let mut parts = Vec::new();
        for entry in walk(&self.folder) {
            let entry = entry?;
            if !entry.file_type().is_dir() && self.names.is_part(entry.path()) {
                parts.extend(entry.path().strip_prefix(&self.folder).map(PathBuf::from));
            }
        }
        Ok(parts)
    }

    /// Calls `each` with every key and value, and returns how many there were.
    pub fn read(&self, mut each: impl FnMut(&[u8], &[u8])) -> Result<u64> {
        let (format, cut) = match &self.format {
            OutputFormat::Text { separator } | OutputFormat::Lines { separator } => (
                InputFormat::Text { delimiter: Some(b"\n".into()) },
                Some(FieldCut { separator: separator.clone(), key_fields: 1 }),
            ),
            #[cfg(feature = "parquet")]
            OutputFormat::Parquet { .. } => {
                use crate::format::input::{Table, TableFormat};
                let table = Table {
                    format: TableFormat::Parquet,
                    style: crate::format::row_style::RowStyle::Tsv,
                    columns: None,
                };
                (InputFormat::Table(table), Some(FieldCut::at_first_tab()))
            }
            OutputFormat::Sequence { .. } | OutputFormat::Null => (InputFormat::Sequence(View::Text), None),
        };
        let reader = Reader { is_verbatim: true, ..Reader::new(format, 1 << 31) };
        let mut read_part = |part: &Path| {
            let source = File::open(self.folder.join(part))?;
            let folder = part.parent().unwrap_or(part).as_os_str().as_bytes();
            let mut sink = Cutter { cut: cut.as_ref(), folder, each: &mut each };
            reader.read(NamedSource::new(&source, part), 0..u64::MAX, &mut sink)
        };
        let records = self.parts().and_then(|parts| parts.iter().map(|part| read_part(part)).sum());
        records.context(|| "cannot read the job's output back".into())
    }
}

/// Finds the key and the value in what a part file's reader gives.
struct Cutter<'a> {
    /// For lines.
    cut: Option<&'a FieldCut>,
    /// The key, under `-outputByKey`.
    folder: &'a [u8],
    each: &'a mut dyn FnMut(&[u8], &[u8]),
}

impl RecordSink for Cutter<'_> {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let (key, value) = match self.cut {
            _ if !self.folder.is_empty() => (self.folder, value),
            Some(cut) => cut.split(value),
            None => (key, value),
        };
        (self.each)(key, value);
        Ok(())
    }
}

fn hash(key: &[u8], value: &[u8]) -> (usize, u64) {
    let hash = FixedState::default().hash_one((key, value));
    ((hash >> 32) as usize % BUCKETS, hash | 1)
}

/// Sums of hashes tell which buckets of records differ. Only the records in those are then counted.
pub fn first_difference(sides: &[Output; 2]) -> Result<Option<Difference>> {
    let mut sums = vec![[0u64; 2]; BUCKETS];
    for (side, output) in sides.iter().enumerate() {
        output.read(|key, value| {
            let (bucket, hash) = hash(key, value);
            sums[bucket][side] = sums[bucket][side].wrapping_add(hash);
        })?;
    }
    let differs = |[one, other]: &[u64; 2]| one != other;
    let mut floor: Option<Record> = None;
    while sums.iter().any(differs) {
        let mut counts = count_smallest(sides, |key, value| {
            differs(&sums[hash(key, value).0]) && floor.as_ref().is_none_or(|(k, v)| (key, value) > (k, v))
        })?;
        if let Some(((key, _), _)) = counts.iter().find(|(_, count)| differs(count)) {
            let of_key = || counts.iter().filter(|((other, _), count)| other == key && differs(count));
            let values = [0, 1].map(|side| {
                let present = of_key().filter(|(_, count)| count[side] > 0).take(SHOWN_VALUES);
                present.map(|((_, value), count)| (value.clone(), count[side])).collect()
            });
            return Ok(Some(Difference { key: key.clone(), values }));
        }
        let Some((last, _)) = counts.pop_last() else { break };
        floor = Some(last);
    }
    Ok(None)
}

/// How often each side has each of the smallest `wanted` records, for as many as may be held.
fn count_smallest(
    sides: &[Output; 2],
    wanted: impl Fn(&[u8], &[u8]) -> bool,
) -> Result<BTreeMap<Record, [u64; 2]>> {
    let size = |(key, value): &Record| key.len() + value.len() + 128;
    let mut counts: BTreeMap<Record, [u64; 2]> = BTreeMap::new();
    let (mut held, mut ceiling) = (0, None::<Record>);
    for (side, output) in sides.iter().enumerate() {
        output.read(|key, value| {
            if !wanted(key, value) || ceiling.as_ref().is_some_and(|(k, v)| (key, value) >= (k, v)) {
                return;
            }
            let entry = counts.entry((key.into(), value.into()));
            entry.or_insert_with_key(|record| {
                held += size(record);
                [0; 2]
            })[side] += 1;
            while held > HELD_BYTES && counts.len() > 2 {
                ceiling = counts.pop_last().map(|(record, _)| record);
                held -= ceiling.as_ref().map_or(0, size);
            }
        })?;
    }
    Ok(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_differing_key_is_found_among_more_than_can_be_held() {
        let dir = tempfile::tempdir().unwrap();
        let padding = "x".repeat(400);
        let sides = ["one", "other"].map(|name| {
            let folder = dir.path().join(name);
            std::fs::create_dir(&folder).unwrap();
            let line = |key| format!("{key:05}\t{}{padding}\n", if key < 777 { "same" } else { name });
            std::fs::write(folder.join("part-00000"), (0..20_000).rev().map(line).collect::<String>())
                .unwrap();
            Output {
                folder,
                format: OutputFormat::Text { separator: b"\t".into() },
                names: PartNames::default(),
            }
        });
        let found = first_difference(&sides).unwrap().unwrap();
        assert_eq!(found.key, b"00777");
        assert_eq!(
            found.values,
            ["one", "other"].map(|name| vec![(format!("{name}{padding}").into_bytes(), 1)])
        );
        assert!(first_difference(&[sides[0].clone(), sides[0].clone()]).unwrap().is_none());
    }
}
