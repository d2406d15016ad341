//! Choosing a part of a large input, since a check runs its job some thirty times.
//!
//! The sample is the start of some splits that are spread over the input. It stays in the user's files, so a
//! mapper sees their real names.

use std::io;

use crate::engine::plan::{ALL_RECORDS, Piece, Plan, Reading, Splits};
use crate::format::lines::Lines;
use crate::format::record::RecordSink;
use crate::job::Stretch;
use crate::messages::error::Result;
use crate::storage::Location;

/// Each costs a process in every run. Small files are taken in larger numbers than large splits.
const FEWEST_SPLITS: u64 = 16;
const MOST_SPLITS: u64 = 64;

pub struct Sample {
    pub files: Vec<(Location, Vec<Stretch>)>,
    /// What was taken, in words.
    pub account: String,
}

/// About `size` bytes of the job's input. None if that is no larger. Files that are `exempt` are read whole.
pub fn take(plan: &Plan, size: u64, exempt: &dyn Fn(&Location) -> bool) -> Result<Option<Sample>> {
    let Splits::Known(splits) = &plan.splits else { return Ok(None) };
    let pieces = splits.iter().flat_map(|split| &split.pieces);
    let pieces: Vec<_> =
        pieces.filter_map(|piece| Some((piece.file.name().filter(|name| !exempt(name))?, piece))).collect();
    let (whole, count) = (pieces.iter().map(|(_, piece)| piece.length()).sum::<u64>(), pieces.len() as u64);
    if whole <= size {
        return Ok(None);
    }
    let wanted = (size / (whole / count).max(1)).clamp(FEWEST_SPLITS, MOST_SPLITS).min(count);
    let mut chosen = (0..wanted).map(|turn| turn * (count - 1) / (wanted - 1).max(1)).peekable();
    let (mut files, mut bytes, mut taken) = (Vec::<(Location, Vec<Stretch>)>::new(), 0, 0);
    for (index, (name, piece)) in pieces.iter().enumerate() {
        // A join's small table is often the one file of its folder.
        let is_new_folder = files.last().is_none_or(|(last, _)| last.path().parent() != name.path().parent());
        if files.last().is_none_or(|(last, _)| last != *name) {
            files.push(((*name).clone(), Vec::new()));
        }
        if chosen.next_if_eq(&(index as u64)).is_none() && !(is_new_folder && taken < MOST_SPLITS) {
            continue;
        }
        let stretch = start_of(&plan.reading, piece, size.div_ceil(wanted))?;
        if let Some((_, stretches)) = files.last_mut()
            && (stretch.records < ALL_RECORDS.end || bytes < size)
        {
            (bytes, taken) = (bytes + stretch.bytes, taken + 1);
            stretches.push(stretch);
        }
    }
    files.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    let megabytes = |bytes: u64| bytes as f64 / f64::from(1 << 20);
    let account = format!(
        "This took a sample of the input's {:.1} MiB: {:.1} MiB of records, from the start of {taken} of its {count} splits. \
         -sample all takes everything.",
        megabytes(whole),
        megabytes(bytes)
    );
    Ok(Some(Sample { files, account }))
}

fn start_of(reading: &Reading, piece: &Piece, bytes: u64) -> Result<Stretch> {
    let (source, range) = (reading.about(&piece.file, || reading.open(&piece.file))?, piece.range.clone());
    if reading.must_stay_whole(piece, &*source)? {
        return Ok(Stretch { range, records: ALL_RECORDS.end, bytes: piece.length(), may_be_split: false });
    }
    let mut measure = Measure { records: 0, bytes: 0, wanted: bytes };
    let ended = reading.read(piece, &*source, &mut measure);
    if measure.bytes < measure.wanted {
        ended?;
    }
    let may_be_split = range.start > 0 || reading.cuttable_from(piece, &*source)?.is_some();
    Ok(Stretch { range, records: measure.records, bytes: measure.bytes, may_be_split })
}

/// Counts records until they hold the `wanted` bytes, and then stops the reader with an error.
struct Measure {
    records: u64,
    bytes: u64,
    wanted: u64,
}

impl Measure {
    fn add(&mut self, bytes: usize) -> io::Result<()> {
        (self.records, self.bytes) = (self.records + 1, self.bytes + bytes as u64);
        if self.bytes < self.wanted { Ok(()) } else { Err(io::Error::other("enough has been read")) }
    }
}

impl RecordSink for Measure {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.add(key.len() + 1 + value.len())
    }

    fn lines(&mut self, lines: &Lines<'_>) -> io::Result<()> {
        lines.bytes.split_inclusive(|byte| *byte == b'\n').try_for_each(|line| self.add(line.len()))
    }
}
