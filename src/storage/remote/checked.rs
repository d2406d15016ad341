//! The rules that all stores share: tidy paths and names, and errors that name the URL.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use super::draft::{Draft, Receipt};
use super::errors::invalid;
use super::store::{COMMITTING, RemoteEntry, SUCCESS, Store, Upload};
use crate::messages::error::at;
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

    fn check_finished(&self, files: &[&str]) -> io::Result<()> {
        self.store.check_finished(files).map_err(|error| at(&self.root, error))
    }

    fn is_interrupted(&self, output: &str) -> io::Result<bool> {
        self.with(output, |path, _| self.store.is_interrupted(path))
    }

    fn send(&self, draft: &Draft, name: &str, file: &Path) -> io::Result<Receipt> {
        let sent = check_name(name).and_then(|()| self.store.send(draft, name, file));
        sent.map_err(|error| at(format!("{}{}/{name}", self.root, draft.output), error))
    }

    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        self.with(path, |path, url| {
            if path == "/" {
                return Err(invalid("the root of a store cannot be an output; name a folder in it"));
            }
            let upload = self.store.begin(path, overwrite)?;
            Ok(Box::new(CheckedUpload { url, upload, unfinished: Mutex::default() }) as _)
        })
    }
}

fn check_name(name: &str) -> io::Result<()> {
    if [SUCCESS, COMMITTING].contains(&name) || name.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(invalid(format!("{name:?} cannot name a file of an output")));
    }
    Ok(())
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

impl CheckedUpload {
    fn take(&self, name: &str, step: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        check_name(name).map_err(|error| at(&self.url, error))?;
        lock(&self.unfinished).insert(name.to_owned());
        step().map_err(|error| at(format!("{}/{name}", self.url), error))?;
        lock(&self.unfinished).remove(name);
        Ok(())
    }
}

impl Upload for CheckedUpload {
    fn draft(&self) -> &Draft {
        self.upload.draft()
    }

    fn accept(&self, receipt: Receipt) -> io::Result<()> {
        self.take(&receipt.name.clone(), || self.upload.accept(receipt))
    }

    fn add(&self, name: &str, file: &Path) -> io::Result<()> {
        self.take(name, || self.upload.add(name, file))
    }

    fn keep(&self, is_kept: bool) -> io::Result<()> {
        self.upload.keep(is_kept).map_err(|error| at(&self.url, error))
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
