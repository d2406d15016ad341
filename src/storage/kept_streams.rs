//! Named pipes and devices, which can be read only once, kept for all the jobs and runs that need them.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::scratch::{OwnedDir, create_private};
use super::stdin::Stdin;
use crate::messages::error::Result;
use crate::sys::sync::lock;

/// The copy of one stream, once somebody has read it. Half a stream is of no use, so a failure is kept too.
type Kept = Arc<Mutex<Option<Result<OwnedDir>>>>;

const COPY: &str = "stream";

/// Clones share their copies, which last until the last clone is dropped.
#[derive(Clone, Debug, Default)]
pub struct KeptStreams(Arc<Mutex<HashMap<(u64, u64), Kept>>>);

impl KeptStreams {
    /// `path` itself, unless it leads to a stream: then a plain file with all that the stream held.
    pub fn plain(&self, path: &Path, cancel: &CancellationToken) -> io::Result<PathBuf> {
        let found = path.metadata()?;
        if found.is_file() || found.is_dir() {
            return Ok(path.into());
        }
        let kept = lock(&self.0).entry((found.dev(), found.ino())).or_default().clone();
        let mut kept = lock(&kept);
        let folder = kept.get_or_insert_with(|| save(path, cancel)).as_ref().map_err(Clone::clone)?;
        Ok(folder.path().join(COPY))
    }
}

fn save(stream: &Path, cancel: &CancellationToken) -> Result<OwnedDir> {
    let folder = OwnedDir::scratch()?;
    // A plain open would wait for a writer, deaf to Ctrl-C.
    let pipe = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(stream)?;
    Stdin::copying(pipe, create_private(&folder.path().join(COPY))?, cancel.clone()).fill_to(u64::MAX)?;
    Ok(folder)
}
