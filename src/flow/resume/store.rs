//! What outlives a run: a record of each job, and the outputs in scratch space.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::unistd::{AccessFlags, access, geteuid};
use serde::{Deserialize, Serialize};

use super::fingerprint::{Fingerprint, HashKey};
use crate::flow::bound::Flow;
use crate::flow::outputs::short_hash;
use crate::flow::rounds::RoundsDone;
use crate::job::PartNames;
use crate::messages::error::{Context, Error, Result};
use crate::storage::{Listed, Location, Stores, if_present, private_folder};

const FORMAT_VERSION: u32 = 1;
const KEY_FILE: &str = "key";
/// A run that was killed holds its lock until its stages have been ended.
const WAIT_FOR_LOCK: Duration = Duration::from_secs(2);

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

/// What a flow knows of one output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutputRecord {
    /// New with each run of the job, so that its dependents can tell which run they read.
    pub run: u64,
    /// None until the job has finished.
    pub fingerprint: Option<Fingerprint>,
    /// The files that the flow put there.
    pub files: OutputListing,
    /// The job's tasks had all finished, so its output may have appeared since.
    pub was_committing: bool,
    /// For a loop.
    #[serde(default)]
    pub rounds: RoundsDone,
}

impl OutputRecord {
    /// Whether the flow wrote each of `found`, as it now is.
    pub fn accounts_for(&self, found: &OutputListing, names: &PartNames) -> bool {
        found.iter().all(|(name, stamp)| {
            self.files.get(name) == Some(stamp) || self.was_committing && is_usual(name.as_ref(), names)
        })
    }
}

/// Whether any job whose parts have these `names` may write a file of this name.
pub fn is_usual(name: &Path, names: &PartNames) -> bool {
    name == Path::new("_SUCCESS") || names.is_part(name)
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    record: T,
}

/// The records of one flow file.
#[derive(Clone)]
pub struct RecordFolder {
    dir: PathBuf,
}

impl RecordFolder {
    /// They are in the user's state folder. With none to write to, they last only as long as the scratch space.
    pub fn of(flow: &Flow) -> Self {
        let from_variable =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let state = from_variable.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let dir = state
            .map(|state| state.join("streamrun/flows").join(short_hash(flow.path.as_os_str().as_bytes())));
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
        // With any other key, no record holds and every job runs.
        fs::read(self.dir.join(KEY_FILE)).ok()?.try_into().ok()
    }

    pub fn make_key(&self) -> Result<HashKey> {
        if let Some(key) = self.key() {
            return Ok(key);
        }
        let mut key = HashKey::default();
        let drawn = File::open("/dev/urandom").and_then(|mut random| random.read_exact(&mut key));
        drawn.context(|| "cannot read /dev/urandom".into())?;
        let path = self.dir.join(KEY_FILE);
        warn_if_unrecorded(self.replace(&path, &key).context(|| format!("cannot write {}", path.display())));
        Ok(key)
    }

    fn replace(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        private_folder(&self.dir)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.write_all(content)?;
        file.persist(path).map(drop).map_err(io::Error::from)
    }

    fn path(&self, output: &Location) -> PathBuf {
        let real = output.join(output.canonical().path);
        self.dir.join(short_hash(real.uri().as_bytes())).with_extension("json")
    }

    pub fn read(&self, output: &Location) -> Result<Option<OutputRecord>> {
        let path = self.path(output);
        let read = if_present(fs::read(&path)).context(|| format!("cannot read {}", path.display()))?;
        let Some(bytes) = read else { return Ok(None) };
        // A power cut may leave a torn record, which proves nothing.
        match serde_json::from_slice::<Versioned<serde_json::Value>>(&bytes) {
            Ok(Versioned { version: FORMAT_VERSION, record }) => Ok(serde_json::from_value(record).ok()),
            Ok(Versioned { version, .. }) => Err(Error::refused(format!(
                "{} has format version {version}, and this streamrun reads {FORMAT_VERSION}; run without -resume",
                path.display()
            ))),
            Err(_) => Ok(None),
        }
    }

    pub fn write(&self, output: &Location, record: Option<&OutputRecord>) -> Result<()> {
        let path = self.path(output);
        let write = || match record {
            None => if_present(fs::remove_file(&path)).map(drop),
            Some(record) => {
                self.replace(&path, &serde_json::to_vec(&Versioned { version: FORMAT_VERSION, record })?)
            }
        };
        write().context(|| format!("cannot write the flow's record {}", path.display()))
    }
}

/// The same for each run of `flow` that writes to the same `outputs`. No sweep removes it.
pub fn scratch_path(flow: &Path, outputs: &BTreeSet<PathBuf>) -> PathBuf {
    let paths: Vec<_> = [flow]
        .into_iter()
        .chain(outputs.iter().map(PathBuf::as_path))
        .map(|path| path.as_os_str().as_bytes())
        .collect();
    std::env::temp_dir().join(format!("streamrun-flow-{}-{}", geteuid(), short_hash(&paths.join(&0))))
}

/// Makes the scratch folder if need be, and keeps other runs out of it while the result lives.
pub fn lock_scratch(path: &Path) -> Result<File> {
    let asked = Instant::now();
    let lock = || loop {
        private_folder(path)?;
        let folder = File::open(path)?;
        let is_busy = matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
        // Its last holder may have removed it meanwhile.
        match path.symlink_metadata() {
            Ok(named) if !is_busy && named.ino() == folder.metadata()?.ino() => return Ok(folder),
            _ if asked.elapsed() > WAIT_FOR_LOCK => {
                return Err(io::Error::other("another run of this flow is using it"));
            }
            _ => std::thread::sleep(Duration::from_millis(20)),
        }
    };
    lock().context(|| format!("cannot use the scratch folder {}", path.display()))
}

/// A job's result stands even if it cannot be recorded.
pub fn warn_if_unrecorded(recorded: Result<()>) {
    if let Err(error) = recorded {
        tracing::warn!("-resume will not know of this run: {error}");
    }
}
