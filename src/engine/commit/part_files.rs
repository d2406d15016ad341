//! The files of one part: their names, and an account of what has been written to them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::format::kind::Schema;
use crate::format::output::PartWriter;
use crate::job::Settings;
use crate::messages::error::{Context, Result};
use crate::sys::{self, sync::lock};

/// This much at a time starts for the disk while the task goes on, so that the commit has little to wait for.
const WRITEBACK_STEP: usize = 4 << 20;

/// The number in a part's name: that of its partition, or of its split in a map-only job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartId(pub usize);

/// How much some files hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub files: u64,
    pub bytes: u64,
}

impl Extent {
    pub fn add_file(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes += bytes;
    }
}

impl std::fmt::Display for Extent {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} files of {} bytes", self.files, self.bytes)
    }
}

/// A finished part, as its writer reports it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Written {
    pub folder: OsString,
    pub extent: Extent,
}

#[derive(Clone)]
pub struct PartFiles {
    pub(super) settings: Arc<Settings>,
    pub(super) id: PartId,
    pub(super) folder: PathBuf,
    threads: usize,
    /// What its writer may hold. Where files are cut depends on it, so it must not depend on the workers.
    pub(super) memory: usize,
    pub(super) extent: Arc<Mutex<Extent>>,
}

impl PartFiles {
    /// `folder` is made when there is a file for it. The part is compressed on up to `threads` threads.
    pub fn new(settings: Arc<Settings>, id: PartId, folder: PathBuf, threads: usize, memory: usize) -> Self {
        Self { settings, id, folder, threads, memory, extent: Arc::default() }
    }

    /// The part's name, or that of one of its continuations.
    pub(super) fn name(&self, continuation: Option<u32>) -> String {
        let Settings { part_names, reducers, output_format: format, output_codec, .. } = &*self.settings;
        let continuation = continuation.map(|number| format!("_{number:05}")).unwrap_or_default();
        let number = format!("{:05}{continuation}", self.id.0);
        part_names.name(&number, *reducers == 0, format.extension(), format.suffix(*output_codec))
    }

    pub(super) fn writer(
        &self,
        file: impl Write + Send + 'static,
        schema: Schema,
    ) -> Result<Box<dyn PartWriter>> {
        let settings = &self.settings;
        Ok(settings.output_format.writer(Box::new(file), schema, settings.output_codec, self.threads)?)
    }

    /// Opens `name`, a path from the part's folder: a new file, or with `append` one that it has written before.
    pub(super) fn open(&self, name: &Path, append: bool) -> Result<PartFile> {
        let output = self.settings.output.as_ref().map(|output| self.settings.paths.show(output));
        let (shown, path) = (Path::new(&output.unwrap_or_default()).join(name), self.folder.join(name));
        let open = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::options().append(true).create_new(!append).open(&path)
        };
        let file = open().context(|| format!("cannot write {}", shown.display()))?;
        lock(&self.extent).files += u64::from(!append);
        let is_flushed_here = self.settings.syncs_output
            && self.settings.output.as_ref().is_some_and(|output| output.as_local().is_some());
        Ok(PartFile { file, shown, extent: self.extent.clone(), unsynced: is_flushed_here.then_some(0) })
    }
}

/// A file whose errors name it as the user will know it.
pub(super) struct PartFile {
    file: File,
    shown: PathBuf,
    extent: Arc<Mutex<Extent>>,
    unsynced: Option<usize>,
}

impl Write for PartFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes).context(|| format!("cannot write {}", self.shown.display()))?;
        lock(&self.extent).bytes += bytes.len() as u64;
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
