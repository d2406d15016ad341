//! A digest of all that decides a job's result.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use blake3::Hasher;
use serde::{Deserialize, Serialize};

use crate::flow::outputs::OutputIndex;
use crate::job::{FileRole, Job, Settings, is_script, list_inputs};
use crate::messages::error::{Error, Result};
use crate::stage::{Bundled, Program};
use crate::storage::{Listed, Location, if_present, is_staging};

/// Larger files, and those past the budget, are known by their size, times and inode.
const LARGEST_READ: u64 = 4 << 20;
const READ_BUDGET: u64 = 64 << 20;
/// What opening a file counts for in the budget.
const OPENING_COST: u64 = 64 << 10;

/// Random, and known only to the user, so that no guess at a secret can be tried against a record.
pub type HashKey = [u8; blake3::KEY_LEN];

/// It holds keyed hashes alone, since a variable's value, be it a path, may be a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of the settings, programs, shipped files and inputs, and of the runs of the jobs that it needs.
    digest: String,
    /// For each file that commands name: the hash of its path, and of its content.
    named: BTreeMap<String, String>,
    #[serde(skip)]
    named_paths: Vec<PathBuf>,
}

/// What counts for a job beside its settings.
#[derive(Clone)]
pub struct Circumstances {
    pub key: HashKey,
    pub needed_runs: Vec<u64>,
    /// What lies in these is left out, since `needed_runs` stands for it.
    pub outputs: Arc<OutputIndex>,
    pub bundled: Bundled,
    /// For a loop: its `start` and its `until`.
    pub looping: Option<(Option<Location>, Option<String>)>,
}

impl Fingerprint {
    pub fn of(settings: &Settings, circumstances: &Circumstances) -> Result<Self> {
        let Circumstances { key, needed_runs, outputs, bundled, looping } = circumstances;
        let job = Job { overwrite: false, bisect: false, keep: None, parallel: None, ..settings.job.clone() };
        let stores = settings.stores();
        let is_external = |location: &Location| outputs.holding(&location.canonical()).is_none();
        let mut digest = Digest::new(key);
        let properties: Vec<_> = settings.properties.iter().collect();
        digest.add(&serde_json::to_vec(&(&job, properties, needed_runs, looping)).map_err(io::Error::from)?);

        for program in programs(settings, bundled).iter().map(Location::local).filter(is_external) {
            digest.add_local(program.path())?;
        }
        let is_wanted = |location: &Location| {
            let name = location.file_name();
            name != "__pycache__" && !is_staging(name) && is_external(location)
        };
        let start = looping.iter().flat_map(|(start, _)| start);
        for root in settings.shipments.iter().map(|shipment| &shipment.source).chain(start) {
            if is_external(root) {
                stores.walk(root, &is_wanted)?.iter().try_for_each(|file| digest.add_file(file))?;
            }
        }

        for list in &job.input {
            let one = settings.varied(|resolved| resolved.job.input = vec![list.clone()])?;
            // An output in scratch space is gone once the flow has succeeded. Any other miss fails the job.
            let files = match list_inputs(&one, &stores) {
                Err(Error::Refused(_)) => Vec::new(),
                listed => listed?.files,
            };
            // An output is a folder, so one file speaks for its neighbours.
            let folders =
                files.chunk_by(|one, other| one.location.path().parent() == other.location.path().parent());
            let external =
                folders.filter(|files| files.first().is_some_and(|file| is_external(&file.location)));
            external.flatten().try_for_each(|file| digest.add_file(file))?;
        }

        let mut this = Self { digest: digest.finish(), named: BTreeMap::new(), named_paths: Vec::new() };
        for file in settings.stage_files() {
            if matches!(file.role, FileRole::Argument | FileRole::Variable)
                && let Some(path) = file.location.as_local().filter(|_| is_external(&file.location))
                && let Some(content) = digest_of(path, key)?
            {
                this.named.insert(name_of(path, key), content);
                this.named_paths.push(path.into());
            }
        }
        Ok(this)
    }

    /// Forgets the named files that changed while the job ran, such as its log. A script is never one of those.
    pub fn without_written_files(mut self, key: &HashKey) -> Self {
        for path in self.named_paths.iter().filter(|path| !is_script(path)) {
            let name = name_of(path, key);
            if digest_of(path, key).is_ok_and(|now| now.as_ref() != self.named.get(&name)) {
                self.named.remove(&name);
            }
        }
        self
    }

    /// Adds a loop's round to the digest `so_far`. The files that this fingerprint names are judged by it alone.
    pub fn add_round(&self, so_far: &str, round: &Settings, circumstances: &Circumstances) -> String {
        // What cannot be known must never seem the same.
        let Ok(mut round) = Self::of(round, circumstances) else { return fastrand::u128(..).to_string() };
        for path in &self.named_paths {
            round.named.remove(&name_of(path, &circumstances.key));
        }
        blake3::hash(format!("{so_far} {} {:?}", round.digest, round.named).as_bytes()).to_string()
    }

    pub fn still_holds(&self, now: &Self) -> bool {
        self.digest == now.digest
            && self.named.iter().all(|(path, digest)| now.named.get(path) == Some(digest))
    }
}

/// The programs that are not shipped. One that cannot be found is among the shipped files, or fails the job.
fn programs(settings: &Settings, bundled: &Bundled) -> Vec<PathBuf> {
    let dir = settings.paths.dir.as_path();
    let found =
        settings.processes().filter_map(|link| Program::find(&link.command.program, &[dir], bundled).ok());
    found.map(|program| dir.join(program.path)).collect()
}

fn name_of(path: &Path, key: &HashKey) -> String {
    blake3::keyed_hash(key, path.as_os_str().as_bytes()).to_string()
}

/// None if there is no plain file at `path`.
fn digest_of(path: &Path, key: &HashKey) -> io::Result<Option<String>> {
    if !if_present(path.metadata())?.is_some_and(|found| found.is_file()) {
        return Ok(None);
    }
    let mut digest = Digest::new(key);
    digest.add_local(path)?;
    Ok(Some(digest.finish()))
}

struct Digest {
    hasher: Hasher,
    unread_budget: u64,
}

impl Digest {
    fn new(key: &HashKey) -> Self {
        Self { hasher: Hasher::new_keyed(key), unread_budget: READ_BUDGET }
    }

    fn add(&mut self, bytes: &[u8]) {
        self.hasher.update(&bytes.len().to_le_bytes()).update(bytes);
    }

    fn add_file(&mut self, file: &Listed) -> io::Result<()> {
        self.add(file.location.uri().as_bytes());
        match file.location.as_local() {
            // Nobody knows what a pipe will give next.
            _ if file.is_stream => self.add(&fastrand::u64(..).to_le_bytes()),
            Some(path) => self.add_local(path)?,
            None => self.add(format!("{} {}", file.length, file.version).as_bytes()),
        }
        Ok(())
    }

    fn add_local(&mut self, path: &Path) -> io::Result<()> {
        let found = path.metadata()?;
        let cost = found.len() + OPENING_COST;
        match (found.len() <= LARGEST_READ && cost <= self.unread_budget).then(|| File::open(path)) {
            Some(Ok(file)) => {
                self.unread_budget -= cost;
                self.add(Hasher::new().update_reader(file)?.finalize().as_bytes());
            }
            _ => {
                let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
                self.add(format!("{} {} {times:?}", found.len(), found.ino()).as_bytes());
            }
        }
        Ok(())
    }

    fn finish(&self) -> String {
        self.hasher.finalize().to_string()
    }
}
