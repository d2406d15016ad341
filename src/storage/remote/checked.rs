//! The rules that all stores share: tidy paths, what may be overwritten, and errors that name the URL.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use super::errors::{at, invalid, output_exists};
use super::store::{RemoteEntry, SUCCESS, Store, Upload};
use crate::storage::location::Location;
use crate::sys::sync::lock;

pub struct Checked {
    root: String,
    store: Box<dyn Store>,
}

impl Checked {
    pub fn new(root: String, store: Box<dyn Store>) -> Self {
        Self { root, store }
    }

    /// Calls `action` with the tidied path and its URL.
    fn with<T>(&self, path: &str, action: impl FnOnce(&str, String) -> io::Result<T>) -> io::Result<T> {
        let location = Location::Remote { root: self.root.clone(), path: "/".into() }.join(path);
        let url = location.to_string();
        action(&location.path().to_string_lossy(), url.clone()).map_err(|error| at(&url, error))
    }
}

impl Store for Checked {
    fn stat(&self, path: &str) -> io::Result<Option<RemoteEntry>> {
        self.with(path, |path, _| self.store.stat(path))
    }

    fn list(&self, path: &str) -> io::Result<Vec<RemoteEntry>> {
        self.with(path, |path, _| self.store.list(path))
    }

    fn open_listed(
        &self,
        path: &str,
        listed: &RemoteEntry,
        wanted: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        self.with(path, |path, url| {
            Ok(Box::new(NamedReader { url, reader: self.store.open_listed(path, listed, wanted)? }) as _)
        })
    }

    fn put(&self, path: &str, file: &Path) -> io::Result<()> {
        self.with(path, |path, _| self.store.put(path, file))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        self.with(path, |path, _| if path == "/" { Ok(()) } else { self.store.make_folder(path) })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.with(path, |path, _| match path {
            "/" => Err(invalid("the root of a store cannot be removed")),
            _ => self.store.remove(path),
        })
    }

    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        self.with(path, |path, url| {
            if path == "/" {
                return Err(invalid("the root of a store cannot be an output; name a folder in it"));
            }
            match self.store.stat(path)? {
                Some(_) if !overwrite => return Err(output_exists()),
                Some(old) if !old.is_dir => {
                    let message = "this is a file, and only a folder can be overwritten";
                    return Err(io::Error::new(ErrorKind::NotADirectory, message));
                }
                _ => {}
            }
            let upload = self.store.begin(path, overwrite)?;
            Ok(Box::new(CheckedUpload { url, upload, unfinished: Mutex::default() }) as _)
        })
    }
}

struct NamedReader {
    url: String,
    reader: Box<dyn Read + Send>,
}

impl Read for NamedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).map_err(|error| at(&self.url, error))
    }
}

struct CheckedUpload {
    url: String,
    upload: Box<dyn Upload>,
    unfinished: Mutex<BTreeSet<String>>,
}

impl Upload for CheckedUpload {
    fn add(&self, name: &str, file: &Path) -> io::Result<()> {
        if name == SUCCESS || name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(at(&self.url, invalid(format!("{name:?} cannot name a file of an output"))));
        }
        lock(&self.unfinished).insert(name.to_owned());
        self.upload.add(name, file).map_err(|error| at(&format!("{}/{name}", self.url), error))?;
        lock(&self.unfinished).remove(name);
        Ok(())
    }

    fn commit(self: Box<Self>, marker: bool) -> io::Result<()> {
        let unfinished = lock(&self.unfinished).pop_first();
        match unfinished {
            Some(name) => Err(io::Error::other(format!("{name} was not uploaded, so nothing is published"))),
            None => self.upload.commit(marker),
        }
        .map_err(|error| at(&self.url, error))
    }
}
