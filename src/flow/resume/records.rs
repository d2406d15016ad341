//! The records of which outputs are streamrun's own, and of what made them.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;

use crate::flow::bound::Flow;
use crate::flow::outputs::hashed_name;
use crate::flow::rounds::RoundsDone;
use crate::flow::schedule::EarlierRun;
use crate::job::PartNames;
use crate::messages::error::{Context, Error, Result};
use crate::resume::{Blob, HashKey};
use crate::storage::remote::{COMMITTING, SUCCESS};
use crate::storage::user_folder;
use crate::storage::{Listed, Location, Stores, if_present, private_folder};

const FORMAT_VERSION: u32 = 2;

/// An output's files, each with its length and version.
pub type OutputListing = BTreeMap<String, String>;

/// None if there is no such output.
pub fn list_output(output: &Location, stores: &Stores) -> io::Result<Option<OutputListing>> {
    if stores.stat(output)?.is_none() {
        return Ok(None);
    }
    let entry = |file: Listed| {
        let name = file.location.path().strip_prefix(output.path()).unwrap_or(file.location.path());
        (name.to_string_lossy().into(), format!("{} {}", file.length, file.version))
    };
    Ok(Some(stores.walk(output, &|_| true)?.into_iter().map(entry).collect()))
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OutputRecord {
    /// Stands for what the output holds, so that dependents can tell whether they have read it.
    pub result: u64,
    /// The hash of its files' names and contents, if they have been read.
    pub content: Option<u64>,
    /// The whole of a scratch output, in the store.
    pub copy: Option<Blob>,
    /// None until the job has finished.
    pub fingerprint: Option<Fingerprint>,
    /// The files that the job put there.
    pub files: OutputListing,
    /// The job's tasks had all finished, so its output may have appeared since.
    pub was_committing: bool,
    /// For a loop.
    pub rounds: RoundsDone,
    pub run: EarlierRun,
}

impl OutputRecord {
    /// The first of `found` that the job did not write as it now is.
    pub fn stranger<'a>(&self, found: &'a OutputListing, names: &PartNames) -> Option<&'a str> {
        let is_own = |name: &String, stamp| {
            let is_of_commit = name == COMMITTING || is_usual(name.as_ref(), names);
            self.files.get(name) == Some(stamp) || self.was_committing && is_of_commit
        };
        found.iter().find(|(name, stamp)| !is_own(name, stamp)).map(|(name, _)| name.as_str())
    }
}

/// What still holds of a record of version 1, whose fingerprint missed some files.
#[derive(Deserialize)]
struct FirstRecord {
    files: OutputListing,
    was_committing: bool,
}

/// Whether any job whose parts have these `names` may write a file of this name.
pub fn is_usual(name: &Path, names: &PartNames) -> bool {
    name == Path::new(SUCCESS) || names.is_part(name)
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    record: T,
}

/// The records of one flow file, or of all single jobs.
#[derive(Clone)]
pub struct RecordFolder {
    dir: PathBuf,
}

pub fn state_folder() -> Option<PathBuf> {
    user_folder("XDG_STATE_HOME", ".local/state")
}

impl RecordFolder {
    /// They are in the user's state folder. With none to write to, they last only as long as the scratch space.
    pub fn of(flow: &Flow) -> Self {
        let dir = state_folder().map(|state| match flow.file() {
            Some(file) => state.join("flows").join(hashed_name(file.as_os_str().as_bytes())),
            None => state.join("jobs"),
        });
        let can_write = |dir: &PathBuf| {
            let nearest = dir.ancestors().find(|folder| folder.exists());
            nearest.is_some_and(|folder| folder.is_dir() && access(folder, AccessFlags::W_OK).is_ok())
        };
        Self { dir: dir.filter(can_write).unwrap_or_else(|| flow.scratch.join("records")) }
    }

    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// The key of the records' hashes, if there is one yet.
    pub fn key(&self) -> Option<HashKey> {
        HashKey::read(&self.dir)
    }

    pub fn make_key(&self) -> Result<HashKey> {
        let make = || private_folder(&self.dir).and_then(|()| HashKey::of_folder(&self.dir));
        make().context(|| format!("cannot write to {}", self.dir.display()))
    }

    fn path(&self, output: &Location) -> PathBuf {
        let real = output.join(output.canonical().path);
        self.dir.join(hashed_name(real.uri().as_bytes())).with_extension("json")
    }

    pub fn read(&self, output: &Location) -> Result<Option<OutputRecord>> {
        let path = self.path(output);
        let read = if_present(fs::read(&path)).context(|| format!("cannot read {}", path.display()))?;
        let Some(bytes) = read else { return Ok(None) };
        // A power cut may leave a torn record, which proves nothing.
        if let Ok(Versioned { version: FORMAT_VERSION, record }) = serde_json::from_slice(&bytes) {
            return Ok(Some(record));
        }
        match serde_json::from_slice::<Versioned<serde_json::Value>>(&bytes) {
            Ok(Versioned { version: 1, record }) => {
                Ok(serde_json::from_value(record).ok().map(|FirstRecord { files, was_committing }| {
                    OutputRecord { files, was_committing, ..OutputRecord::default() }
                }))
            }
            Ok(Versioned { version: FORMAT_VERSION, .. }) | Err(_) => Ok(None),
            Ok(Versioned { version, .. }) => Err(Error::refused(format!(
                "{} has format version {version}, and this streamrun reads {FORMAT_VERSION}; run without -resume",
                path.display()
            ))),
        }
    }

    pub fn write(&self, output: &Location, record: Option<&OutputRecord>) -> Result<()> {
        let path = self.path(output);
        let write = || {
            let Some(record) = record else { return if_present(fs::remove_file(&path)).map(drop) };
            private_folder(&self.dir)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
            file.write_all(&serde_json::to_vec(&Versioned { version: FORMAT_VERSION, record })?)?;
            file.persist(&path).map(drop).map_err(io::Error::from)
        };
        write().context(|| format!("cannot write the record {}", path.display()))
    }
}

/// A job's result stands even if it cannot be recorded.
pub fn warn_if_unrecorded(recorded: Result<()>) {
    if let Err(error) = recorded {
        tracing::warn!("-resume will not know of this run: {error}");
    }
}
