//! A part while it is being written.

use std::sync::Arc;
use std::{fmt, fs, io};

use super::by_key::ByKey;
use super::part_files::{Extent, PartFiles, Written};
use super::stdout::{OrderedStdout, StdoutPart};
use crate::format::kind::Schema;
use crate::format::output::{OutputFormat, PartWriter};
use crate::format::record::RecordSink;
use crate::messages::error::Result;
use crate::sys::sync::lock;

pub type PartSink<'a> = &'a mut (dyn RecordSink + Send);

pub struct Part {
    writer: Box<dyn PartWriter>,
    files: PartFiles,
    printed: Option<StdoutPart>,
    records: u64,
}

impl Part {
    /// With `stdout`, the part is printed and not stored.
    pub fn open(files: PartFiles, schema: Schema, stdout: Option<&Arc<OrderedStdout>>) -> Result<Self> {
        let settings = &files.settings;
        let attempts = if settings.reducers == 0 { settings.map_attempts } else { settings.reduce_attempts };
        let printed = stdout.map(|stdout| stdout.part(files.id, attempts > 1));
        let writer = match &printed {
            Some(printed) => files.writer(printed.clone(), schema)?,
            None if settings.output_format == OutputFormat::Null => files.writer(io::sink(), schema)?,
            None if settings.job.output_by_key => Box::new(ByKey::new(files.clone(), schema)),
            None => files.writer(files.open(files.name(None).as_ref(), false)?, schema)?,
        };
        Ok(Self { writer, files, printed, records: 0 })
    }

    /// Adds the records that `produce` gives to its sink, and returns their number as it does.
    pub fn write(&mut self, produce: impl FnOnce(PartSink<'_>) -> Result<u64>) -> Result<u64> {
        let records = produce(&mut *self.writer)?;
        self.records += records;
        Ok(records)
    }

    /// A printed part must be finished in its turn.
    pub fn finish(self) -> Result<Written> {
        let Self { writer, files, printed, records } = self;
        writer.finish()?;
        printed.map(StdoutPart::finish).transpose()?;
        let mut extent = *lock(&files.extent);
        if records == 0 && files.settings.job.lazy_output && extent.files > 0 {
            fs::remove_dir_all(&files.folder)?;
            extent = Extent::default();
        }
        Ok(Written { folder: files.folder.into(), extent })
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.files.name(None))
    }
}
