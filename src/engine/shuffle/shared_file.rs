//! The files of runs that other hosts have written. Each is opened once, and stays open.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use crate::messages::error::at;
use crate::storage::RawPath;
use crate::sys;
use crate::sys::sync::lock;

/// For a task's pipes, spills, parts and connections.
const OTHER_DESCRIPTORS: usize = 128;

#[derive(Debug)]
pub struct SharedFile {
    path: RawPath,
    /// None past `ulimit -n`, where it is opened for each read.
    kept_open: Option<File>,
}

impl SharedFile {
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.kept_open {
            Some(file) => file.read_exact_at(buffer, offset),
            None => File::open(&*self.path).and_then(|file| file.read_exact_at(buffer, offset)),
        }
        .map_err(|error| at(self.path.display(), error))
    }
}

#[derive(Default)]
pub struct SharedFiles(Mutex<HashMap<RawPath, Arc<SharedFile>>>);

impl SharedFiles {
    pub fn open(&self, path: &RawPath) -> io::Result<Arc<SharedFile>> {
        let mut known = lock(&self.0);
        if let Some(file) = known.get(path) {
            return Ok(file.clone());
        }
        let has_room = known.len() + OTHER_DESCRIPTORS < sys::open_file_limit();
        let kept_open =
            has_room.then(|| File::open(&**path)).transpose().map_err(|error| at(path.display(), error))?;
        let file = Arc::new(SharedFile { path: path.clone(), kept_open });
        known.insert(path.clone(), file.clone());
        Ok(file)
    }
}
