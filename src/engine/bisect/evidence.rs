//! A chain's input on disk, cut into units that can be replayed in any selection.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::format::kind::Schema;
use crate::format::record::RecordSink;
use crate::messages::error::{Context, Result};
use crate::storage::anonymous_file;

const BUFFER: usize = 128 << 10;

fn saving() -> String {
    format!("cannot keep the input to search in {}", std::env::temp_dir().display())
}

/// Takes records. Each is a unit of its own, unless it is added with [`Recorder::add`].
pub struct Recorder {
    /// Each record is the lengths of its key and its value, and then their bytes.
    records: BufWriter<File>,
    /// Where each unit starts in `records`.
    starts: BufWriter<File>,
    written: u64,
    units: u64,
}

impl Recorder {
    pub fn new() -> Result<Self> {
        let file = || anonymous_file().map(|file| BufWriter::with_capacity(BUFFER, file));
        Ok(Self { records: file()?, starts: file()?, written: 0, units: 0 })
    }

    pub fn add(&mut self, key: &[u8], value: &[u8], starts_unit: bool) -> Result<()> {
        if starts_unit {
            self.starts.write_all(&self.written.to_le_bytes()).context(saving)?;
            self.units += 1;
        }
        let lengths = ((key.len() as u64) << 32 | value.len() as u64).to_le_bytes();
        self.written += (lengths.len() + key.len() + value.len()) as u64;
        [&lengths, key, value].into_iter().try_for_each(|part| self.records.write_all(part)).context(saving)
    }

    pub fn finish(mut self, schema: Schema) -> Result<Evidence> {
        self.starts.write_all(&self.written.to_le_bytes()).context(saving)?;
        let [records, starts] = [self.records, self.starts].map(|file| file.into_inner().context(saving));
        Ok(Evidence { records: records?, starts: starts?, units: self.units, schema })
    }
}

impl RecordSink for Recorder {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        Ok(self.add(key, value, true)?)
    }
}

pub struct Evidence {
    records: File,
    starts: File,
    pub units: u64,
    pub schema: Schema,
}

impl Evidence {
    /// Passes on the records of the chosen units, and returns how many there were.
    pub fn replay(&self, units: &[Range<u64>], sink: &mut dyn RecordSink) -> Result<u64> {
        let mut count = 0;
        for range in units {
            self.read(range, |key, value| {
                count += 1;
                sink.record(key, value).map(|()| true)
            })?;
        }
        Ok(count)
    }

    /// The key and the value that a unit starts with.
    pub fn first_record(&self, unit: u64) -> Result<(Vec<u8>, Vec<u8>)> {
        let mut first = Default::default();
        self.read(&(unit..unit + 1), |key, value| {
            first = (key.to_vec(), value.to_vec());
            Ok(false)
        })?;
        Ok(first)
    }

    /// Goes on while `each` returns true.
    fn read(
        &self,
        units: &Range<u64>,
        mut each: impl FnMut(&[u8], &[u8]) -> io::Result<bool>,
    ) -> io::Result<()> {
        let (start, end) = (self.start_of(units.start)?, self.start_of(units.end)?);
        (&self.records).seek(SeekFrom::Start(start))?;
        let mut reader = BufReader::with_capacity(BUFFER, (&self.records).take(end - start));
        let (mut lengths, mut record) = ([0; 8], Vec::new());
        while !reader.fill_buf()?.is_empty() {
            reader.read_exact(&mut lengths)?;
            let lengths = u64::from_le_bytes(lengths);
            let (key, value) = ((lengths >> 32) as usize, lengths as u32 as usize);
            record.resize(key + value, 0);
            reader.read_exact(&mut record)?;
            if !each(&record[..key], &record[key..])? {
                break;
            }
        }
        Ok(())
    }

    fn start_of(&self, unit: u64) -> io::Result<u64> {
        let mut offset = [0; 8];
        self.starts.read_exact_at(&mut offset, unit * 8)?;
        Ok(u64::from_le_bytes(offset))
    }
}
