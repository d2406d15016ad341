//! One way to list and read local and remote files.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use nix::libc;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::glob;
use super::local_file::{FileState, LocalFile};
use super::location::Location;
use super::remote::{self, COMMITTING, RemoteEntry, Store, Watcher, half_committed};
use super::scratch::{create_private, is_staging};
use super::tree::if_present;
use crate::format::source::Source;
use crate::messages::error::at;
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
}

/// Tells whether a file is still the one that was listed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stamp {
    Local(FileState),
    Remote { length: u64, version: String },
}

impl Stamp {
    pub fn length(&self) -> u64 {
        match self {
            Self::Local(state) => state.length(),
            Self::Remote { length, .. } => *length,
        }
    }
}

impl Listed {
    pub fn stamp(&self) -> io::Result<Stamp> {
        Ok(match &self.location {
            Location::Local(path) => Stamp::Local(FileState::of(&File::open(path)?)?),
            Location::Remote { .. } => Stamp::Remote { length: self.length, version: self.version.clone() },
        })
    }

    fn local(location: Location, metadata: &Metadata) -> Self {
        Self {
            location,
            is_dir: metadata.is_dir(),
            is_stream: !metadata.is_dir() && !metadata.is_file(),
            length: metadata.len(),
            version: format!("{}.{}", metadata.mtime(), metadata.mtime_nsec()),
        }
    }

    fn remote(location: Location, entry: RemoteEntry) -> Self {
        Self {
            location,
            is_dir: entry.is_dir,
            is_stream: false,
            length: entry.length,
            version: entry.version,
        }
    }
}

/// Connects to each remote store on first use, so a local job makes no network call.
#[derive(Default)]
pub struct Stores {
    properties: Vec<(String, String)>,
    connected: Mutex<HashMap<String, Arc<dyn Store>>>,
    /// The folders that were listed with a lock. It may be gone by now, but that listing is of half a commit.
    seen_locked: Mutex<Vec<Location>>,
    pub watcher: Watcher,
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
        let store = remote::connect(root, &self.properties, &self.watcher)?;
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
            let entries = self.remote(root)?.list(path)?;
            self.note_lock(folder, entries.iter().any(|entry| entry.name == COMMITTING));
            let entries = entries.into_iter().filter(|entry| wanted(entry.name.as_ref()));
            return Ok(entries.map(|entry| Listed::remote(folder.join(&entry.name), entry)).collect());
        }
        let look_up = |name: OsString| {
            let location = folder.join(&name);
            let found = fs::metadata(location.path()).map_err(|error| at(name.display(), error))?;
            Ok(Listed::local(location, &found))
        };
        let names = local_names(folder.path())?;
        self.note_lock(folder, names.iter().any(|name| name == COMMITTING));
        names.into_iter().filter(|name| wanted(name)).map(look_up).collect()
    }

    fn note_lock(&self, folder: &Location, is_locked: bool) {
        lock(&self.seen_locked).extend(is_locked.then(|| folder.clone()));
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

    /// The files at or under `root`, in the order of their paths. Only what `is_wanted` is entered or listed.
    /// Links are followed, but for those that lead nowhere or back to a folder on the way.
    pub fn walk(&self, root: &Location, is_wanted: &dyn Fn(&Location) -> bool) -> io::Result<Vec<Listed>> {
        let mut files = self.tree(root, is_wanted)?;
        files.retain(|entry| !entry.is_dir);
        Ok(files)
    }

    /// As [`Self::walk`], with the folders too.
    pub fn tree(&self, root: &Location, is_wanted: &dyn Fn(&Location) -> bool) -> io::Result<Vec<Listed>> {
        let mut found = Vec::from_iter(self.stat(root)?);
        if let Some(root) = root.as_local().filter(|_| !found.is_empty()) {
            let entries = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();
            for entry in entries.filter_entry(|entry| is_wanted(&Location::local(entry.path()))) {
                match entry {
                    Ok(entry) => found.push(Listed::local(Location::local(entry.path()), &entry.metadata()?)),
                    Err(error) if is_stray_link(&error) => {}
                    Err(error) if error.path().is_some_and(|path| !is_wanted(&Location::local(path))) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        } else {
            let mut next = 0;
            while let Some(entry) = found.get(next) {
                if entry.is_dir {
                    found.extend(self.list(&entry.location, &|name| is_wanted(&entry.location.join(name)))?);
                }
                next += 1;
            }
        }
        found.sort_by(|one, other| one.location.cmp(&other.location));
        Ok(found)
    }

    /// Fails if a file is still being written or committed, so that reading it could give a wrong result.
    /// `folders` were read whole, and count even if they gave no file.
    pub fn check_finished(&self, files: &[Listed], folders: &[Location]) -> io::Result<()> {
        let is_read = |locked: &&Location| {
            files.iter().any(|file| file.location.is_within(locked))
                || folders.iter().any(|folder| locked.is_within(folder))
        };
        if let Some(folder) = lock(&self.seen_locked).iter().find(is_read) {
            return Err(half_committed(&folder.to_string()));
        }
        let mut by_store: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for file in files.iter().filter(|file| !file.is_dir) {
            if let Location::Remote { root, path } = &file.location {
                by_store.entry(root).or_default().push(path);
            }
        }
        by_store.into_iter().try_for_each(|(root, paths)| self.remote(root)?.check_finished(&paths))
    }

    /// Fails if the file is no longer the one that was listed. A local one may have grown.
    pub fn source(&self, location: &Location, stamp: &Stamp) -> io::Result<Box<dyn Source + Send>> {
        match (location, stamp.clone()) {
            (Location::Remote { root, path }, Stamp::Remote { length, version }) => {
                let name = location.file_name().to_string_lossy().into();
                let listed = RemoteEntry { name, is_dir: false, length, version, modified: 0 };
                Ok(Box::new(RemoteFile { store: self.remote(root)?, path: path.clone(), listed }))
            }
            (Location::Local(path), Stamp::Local(state)) => {
                Ok(Box::new(LocalFile::new(File::open(path)?, state)?))
            }
            _ => Err(io::ErrorKind::InvalidInput.into()),
        }
    }

    /// Copies a file, or a folder with all that it holds, to a local path. Pipes in a folder are left out, and so
    /// are streamrun's own work folders.
    pub fn download(&self, from: &Location, to: &Path) -> io::Result<()> {
        let is_wanted = |place: &Location| !is_staging(place.file_name()) && place.as_local() != to.parent();
        let entries = self.tree(from, &is_wanted)?;
        if entries.is_empty() {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.check_finished(&entries, &[])?;
        for entry in entries.iter().filter(|entry| !entry.is_stream) {
            let way = entry.location.path().strip_prefix(from.path()).map_err(io::Error::other)?;
            let copy = Location::local(to.join(way));
            let copied =
                if entry.is_dir { fs::create_dir(copy.path()) } else { self.copy_file(entry, copy.path()) };
            copied.map_err(|error| at(&entry.location, error))?;
        }
        Ok(())
    }

    fn copy_file(&self, file: &Listed, to: &Path) -> io::Result<()> {
        let stamp = file.stamp()?;
        let (source, mut copy) = (self.source(&file.location, &stamp)?, create_private(to)?);
        match source.file().filter(|_| stamp.length() > 0) {
            // The kernel copies these, or shares their blocks.
            Some(local) => {
                io::copy(&mut local.take(stamp.length()), &mut copy)?;
                copy.set_modified(local.metadata()?.modified()?)?;
            }
            None => drop(io::copy(&mut source.open(0..stamp.length())?, &mut copy)?),
        }
        source.check_unchanged()
    }
}

/// A link that leads nowhere, or round in a circle.
fn is_stray_link(error: &walkdir::Error) -> bool {
    let code = error.io_error().and_then(io::Error::raw_os_error);
    let leads_nowhere = matches!(code, Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP));
    error.loop_ancestor().is_some() || leads_nowhere && error.path().is_some_and(Path::is_symlink)
}

fn local_names(folder: &Path) -> io::Result<Vec<OsString>> {
    if_present(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.file_name())).collect()
}

struct RemoteFile {
    store: Arc<dyn Store>,
    path: String,
    listed: RemoteEntry,
}

impl Source for RemoteFile {
    fn length(&self) -> io::Result<u64> {
        Ok(self.listed.length)
    }

    fn open(&self, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send + '_>> {
        self.store.open_listed(&self.path, &self.listed, wanted)
    }
}
