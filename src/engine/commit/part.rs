//! The records that one task writes.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::OrderedStdout;
use super::by_key::ByKey;
use crate::format::kind::Schema;
use crate::format::output::OutputFormat;
use crate::format::record::RecordSink;
use crate::job::{PartNames, Settings};
use crate::messages::error::{Context, Result};
use crate::messages::events::{Attempt, Phase};
use crate::sys;

/// With `streamrun.output.sync=true`, this much at a time starts for the disk while the task goes on.
const WRITEBACK_STEP: usize = 8 << 20;

pub type PartSink<'a> = &'a mut (dyn RecordSink + Send);

pub fn is_part(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"part-"))
}

/// Where one attempt's records go.
pub struct Destination<'a> {
    pub settings: &'a Settings,
    pub attempt: Attempt,
    /// The attempt's own folder, which need not exist yet.
    pub folder: &'a Path,
    /// If set, the part is printed and not stored.
    pub stdout: Option<&'a OrderedStdout>,
    pub threads: usize,
}

impl Destination<'_> {
    /// Writes the records that `produce` gives to its sink, and returns their number as it does.
    pub fn write(&self, schema: Schema, produce: impl FnOnce(PartSink<'_>) -> Result<u64>) -> Result<u64> {
        let settings = self.settings;
        if let Some(stdout) = self.stdout {
            let attempts = settings.attempts(self.attempt.phase);
            let mut part = stdout.part(self.attempt.task, attempts > 1);
            let records = self.fill(Box::new(&mut part), schema, produce)?;
            return part.finish().map(|()| records);
        }
        fs::create_dir_all(self.folder).context(|| format!("cannot make {}", self.folder.display()))?;
        if settings.output_format == OutputFormat::Null {
            return self.fill(Box::new(io::sink()), schema, produce);
        }
        if settings.job.output_by_key {
            let mut by_key = ByKey::new(self, schema);
            let records = produce(&mut by_key)?;
            return by_key.finish().map(|()| records);
        }
        let path = self.folder.join(self.name(None));
        let records = self.fill(Box::new(self.open(&path, false)?), schema, produce)?;
        if records == 0 && settings.job.lazy_output {
            fs::remove_file(&path)?;
        }
        Ok(records)
    }

    fn fill(
        &self,
        file: Box<dyn Write + Send + '_>,
        schema: Schema,
        produce: impl FnOnce(PartSink<'_>) -> Result<u64>,
    ) -> Result<u64> {
        let mut writer =
            self.settings.output_format.writer(file, schema, self.settings.output_codec, self.threads)?;
        let records = produce(&mut *writer)?;
        writer.finish()?;
        Ok(records)
    }

    /// The part's name, or that of one of its continuations.
    pub(super) fn name(&self, continuation: Option<u32>) -> String {
        let side = match (self.settings.job.part_names, self.attempt.phase) {
            (Some(PartNames::Java), Phase::Map) => "m-",
            (Some(PartNames::Java), Phase::Reduce) => "r-",
            _ => "",
        };
        let continuation = continuation.map(|number| format!("_{number:05}")).unwrap_or_default();
        let suffix = self.settings.output_format.suffix(self.settings.output_codec);
        format!("part-{side}{:05}{continuation}{suffix}", self.attempt.task)
    }

    pub(super) fn open(&self, path: &Path, append: bool) -> Result<PartFile> {
        let output =
            self.settings.output.as_ref().map(|output| self.settings.paths.show(output)).unwrap_or_default();
        let shown = Path::new(&output).join(path.strip_prefix(self.folder).unwrap_or(path));
        let file = File::options().append(true).create_new(!append).open(path);
        let file = file.context(|| format!("cannot write {}", shown.display()))?;
        Ok(PartFile { file, shown, unsynced: self.settings.syncs_output.then_some(0) })
    }
}

/// A file whose errors name it as the user will know it.
pub(super) struct PartFile {
    file: File,
    shown: PathBuf,
    unsynced: Option<usize>,
}

impl Write for PartFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).context(|| format!("cannot write {}", self.shown.display()))?;
        if let Some(unsynced) = &mut self.unsynced {
            *unsynced += bytes.len();
            if *unsynced >= WRITEBACK_STEP {
                *unsynced = 0;
                sys::start_writeback(&self.file);
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
