//! One way to list and read local and remote files.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::remote::{self, Store};
use super::{Location, glob};
use crate::format::source::Source;
use crate::sys::sync::lock;

/// A file or folder that exists.
#[derive(Clone, Debug)]
pub struct Listed {
    pub location: Location,
    pub is_dir: bool,
    /// A pipe or a device, which can be read only once.
    pub is_stream: bool,
    pub length: u64,
    /// Changes when the content does.
    pub version: String,
    /// Zero for a remote file.
    inode: u64,
}

/// Tells whether a file is still the one that was listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    length: u64,
    version: String,
    inode: u64,
}

impl Listed {
    pub fn stamp(&self) -> Stamp {
        Stamp { length: self.length, version: self.version.clone(), inode: self.inode }
    }

    fn local(location: Location, metadata: &Metadata) -> Self {
        Self {
            location,
            is_dir: metadata.is_dir(),
            is_stream: !metadata.is_dir() && !metadata.is_file(),
            length: metadata.len(),
            version: format!("{}.{}", metadata.mtime(), metadata.mtime_nsec()),
            inode: metadata.ino(),
        }
    }

    fn remote(location: Location, entry: remote::Entry) -> Self {
        Self {
            location,
            is_dir: entry.is_dir,
            is_stream: false,
            length: entry.length,
            version: entry.version,
            inode: 0,
        }
    }
}

/// Connects to each remote store on first use, so a local job makes no network call.
#[derive(Default)]
pub struct Stores {
    properties: Vec<(String, String)>,
    connected: Mutex<HashMap<String, Arc<dyn Store>>>,
}

impl Stores {
    pub fn new<'a>(properties: impl Iterator<Item = (&'a str, &'a [u8])>) -> Self {
        let properties =
            properties.map(|(name, value)| (name.into(), String::from_utf8_lossy(value).into())).collect();
        Self { properties, ..Self::default() }
    }

    pub fn remote(&self, root: &str) -> io::Result<Arc<dyn Store>> {
        let mut connected = lock(&self.connected);
        if let Some(store) = connected.get(root) {
            return Ok(store.clone());
        }
        let store = remote::connect(root, &self.properties)?;
        connected.insert(root.into(), store.clone());
        Ok(store)
    }

    /// Follows links.
    pub fn stat(&self, location: &Location) -> io::Result<Option<Listed>> {
        match location {
            Location::Local(path) => {
                Ok(if_present(fs::metadata(path))?.map(|found| Listed::local(location.clone(), &found)))
            }
            Location::Remote { root, path } => {
                Ok(self.remote(root)?.stat(path)?.map(|entry| Listed::remote(location.clone(), entry)))
            }
        }
    }

    /// What a folder holds, of the names that are `wanted`, in any order.
    pub fn list(&self, folder: &Location, wanted: &dyn Fn(&OsStr) -> bool) -> io::Result<Vec<Listed>> {
        if let Location::Remote { root, path } = folder {
            let entries =
                self.remote(root)?.list(path)?.into_iter().filter(|entry| wanted(entry.name.as_ref()));
            return Ok(entries.map(|entry| Listed::remote(folder.join(&entry.name), entry)).collect());
        }
        let look_up = |name: OsString| {
            let location = folder.join(&name);
            let found = fs::metadata(location.path())
                .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", name.display())))?;
            Ok(Listed::local(location, &found))
        };
        local_names(folder.path())?.into_iter().filter(|name| wanted(name)).map(look_up).collect()
    }

    /// What `pattern` matches, starting at `base`. One that matches nothing is tried as a plain name.
    pub fn glob(&self, base: &Location, pattern: &[u8]) -> io::Result<Vec<Listed>> {
        let locate = |path: &[u8]| base.join(OsStr::from_bytes(path));
        // A remote listing says all about its entries, which spares a request for each match.
        let mut listed = BTreeMap::new();
        let mut names = |path: &[u8]| match locate(path) {
            Location::Local(folder) => {
                Ok(local_names(folder.as_ref())?.into_iter().map(OsString::into_vec).collect())
            }
            remote => {
                let entries = self.list(&remote, &|_| true)?;
                let names =
                    entries.iter().map(|entry| entry.location.file_name().as_bytes().into()).collect();
                listed.extend(entries.into_iter().map(|entry| (entry.location.clone(), entry)));
                Ok(names)
            }
        };
        let found = glob::expand(pattern, &mut names).and_then(|paths| {
            let look_up = |location| {
                listed.get(&location).cloned().map(Ok).or_else(|| self.stat(&location).transpose())
            };
            paths.iter().map(|path| locate(path)).filter_map(look_up).collect()
        });
        match found {
            Ok(found) if !Vec::is_empty(&found) => Ok(found),
            nothing => self.stat(&locate(pattern))?.map_or(nothing, |plain| Ok(vec![plain])),
        }
    }

    /// Fails if the file is no longer the one that was listed. A local one may have grown.
    pub fn source(&self, location: &Location, stamp: &Stamp) -> io::Result<Box<dyn Source + Send>> {
        let Stamp { length, version, inode } = stamp.clone();
        if let Location::Remote { root, path } = location {
            let name = location.file_name().to_string_lossy().into();
            let listed = remote::Entry { name, is_dir: false, length, version };
            return Ok(Box::new(RemoteFile { store: self.remote(root)?, path: path.clone(), listed }));
        }
        let file = File::open(location.path())?;
        let now = Listed::local(location.clone(), &file.metadata()?);
        // Some file systems make up inode numbers, so a new one alone proves nothing.
        if now.length < length || (now.inode != inode && now.version != version) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it changed while the job ran"));
        }
        Ok(Box::new(file))
    }

    /// Copies a file, or a folder with all that it holds, to a local path.
    pub fn download(&self, from: &Listed, to: &Path) -> io::Result<()> {
        if from.is_dir {
            fs::create_dir(to)?;
            let entries = self.list(&from.location, &|_| true)?;
            return entries
                .iter()
                .try_for_each(|entry| self.download(entry, &to.join(entry.location.file_name())));
        }
        let source = self.source(&from.location, &from.stamp())?;
        io::copy(&mut source.open(0..from.length)?, &mut File::create(to)?)?;
        Ok(())
    }
}

fn local_names(folder: &Path) -> io::Result<Vec<OsString>> {
    if_present(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.file_name())).collect()
}

/// A path that is missing, or that leads through a file, is no error.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

struct RemoteFile {
    store: Arc<dyn Store>,
    path: String,
    listed: remote::Entry,
}

impl Source for RemoteFile {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        self.store.open_listed(&self.path, &self.listed, wanted)
    }
}

impl Source for File {
    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        Ok(Box::new(FileAt { file: self, offset: wanted.start }))
    }

    fn file(&self) -> Option<&File> {
        Some(self)
    }
}

/// Reads without moving the file's own position, so that threads can share it.
struct FileAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for FileAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|count| self.offset += *count as u64)
    }
}
