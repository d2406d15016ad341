//! Choosing a part of a large input, since a check runs its job some thirty times.
//!
//! The sample is the start of some splits that are spread over the input. It stays in the user's files, so a
//! mapper sees their real names.

use std::io;

use crate::engine::plan::{Piece, Plan, Reading, Splits};
use crate::format::input::InputFormat;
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

/// About `size` bytes of the job's input. None if nothing would be left out. Files that are `exempt` are read whole.
pub fn take(plan: &Plan, size: u64, exempt: &dyn Fn(&Location) -> bool) -> Result<Option<Sample>> {
    let Splits::Known(splits) = &plan.splits else { return Ok(None) };
    let pieces = splits.iter().flat_map(|split| &split.pieces);
    let pieces: Vec<_> = pieces.filter(|piece| piece.file.name().is_some_and(|name| !exempt(name))).collect();
    let (whole, count) = (pieces.iter().map(|piece| piece.length()).sum::<u64>(), pieces.len() as u64);
    if whole <= size {
        return Ok(None);
    }
    let wanted = (size / (whole / count).max(1)).clamp(FEWEST_SPLITS, MOST_SPLITS).min(count);
    let mut spread = (0..wanted).map(|turn| turn * (count - 1) / (wanted - 1).max(1)).peekable();
    let (mut files, mut bytes, mut taken) = (Vec::new(), 0, 0);
    let (mut numbers, mut last_folder) = (0.., None);
    for file in pieces.chunk_by(|one, next| one.runs_into(next)) {
        let Some(name) = file[0].file.name() else { continue };
        let mut chosen = file.to_vec();
        chosen.retain(|_| spread.next_if_eq(&numbers.next().unwrap_or(0)).is_some());
        // A join's small table is often the one file of its folder.
        let is_new_folder = last_folder.replace(name.path().parent()) != Some(name.path().parent());
        if chosen.is_empty() && is_new_folder && taken < MOST_SPLITS as usize {
            chosen.push(file[0]);
        }
        let length: u64 = file.iter().map(|piece| piece.length()).sum();
        match starts_of(&plan.reading, file, &chosen, size.div_ceil(wanted))? {
            Some(stretches) => {
                bytes += stretches.iter().map(|stretch| stretch.bytes).sum::<u64>();
                taken += stretches.len();
                files.push((name.clone(), stretches));
            }
            None if bytes < size || length < size / 4 => {
                (bytes, taken) = (bytes + length, taken + file.len())
            }
            None => files.push((name.clone(), Vec::new())),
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
    Ok((!files.is_empty()).then_some(Sample { files, account }))
}

/// About `bytes` from each of the `chosen` pieces of a `file`. None if its mappers must get whole splits.
fn starts_of(
    reading: &Reading,
    file: &[&Piece],
    chosen: &[&Piece],
    bytes: u64,
) -> Result<Option<Vec<Stretch>>> {
    let Some(first) = chosen.first() else { return Ok(Some(Vec::new())) };
    if matches!(reading.settings.reader.format, InputFormat::NLine(_)) {
        return Ok(None);
    }
    let source = reading.about(&first.file, || reading.open(&first.file))?;
    let length = file.iter().map(|piece| piece.length()).sum();
    let in_smaller_splits = reading.named(&first.file, &*source, |named| {
        reading.reader(first.is_verbatim).splits(named, length, (length / (2 * file.len() as u64)).max(1))
    })?;
    let mut stretches = Vec::new();
    for piece in chosen {
        if reading.must_stay_whole(piece, &*source)? {
            return Ok(None);
        }
        let mut measure = Measure { records: 0, bytes: 0, wanted: bytes };
        let ended = reading.read(piece, &*source, &mut measure);
        if measure.bytes < measure.wanted {
            ended?;
        }
        stretches.push(Stretch {
            range: piece.range.clone(),
            records: measure.records,
            bytes: measure.bytes,
            may_be_split: in_smaller_splits.len() > 1,
        });
    }
    Ok(Some(stretches))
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
