//! A digest of all that decides a job's result.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use blake3::Hasher;
use serde::{Deserialize, Serialize};

use super::store::Listing;
use crate::engine::plan::list_inputs;
use crate::flow::outputs::{OutputIndex, Place};
use crate::flow::walk;
use crate::job::{Job, Settings};
use crate::messages::error::Result;
use crate::stage::{Bundled, Program};
use crate::storage::{Listed, Location, Stores};

/// Larger files, and those past the budget, are known by their size, times and inode.
const LARGEST_READ: u64 = 4 << 20;
const READ_BUDGET: u64 = 64 << 20;
/// What opening a file counts for in the budget.
const OPENING_COST: u64 = 64 << 10;
const SCRIPT_EXTENSIONS: [&str; 11] = ["py", "awk", "sh", "bash", "pl", "rb", "js", "sed", "jq", "R", "lua"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of the settings, programs, shipped files and inputs, and of the runs of the jobs that it needs.
    digest: String,
    /// The files that commands name, each with a digest of its own.
    named: BTreeMap<String, String>,
}

impl Fingerprint {
    /// What lies in the flow's `outputs` is left out, since `needed_runs` stands for it.
    pub fn of(job: &Job, needed_runs: &[u64], outputs: &OutputIndex, bundled: &Bundled) -> Result<Self> {
        let job = Job { overwrite: false, bisect: false, keep: None, ..job.clone() };
        let settings = Settings::of(&job)?;
        let stores = Stores::new(settings.properties.iter());
        let is_external = |location: &Location| outputs.holding(&Place::of(location)).is_none();
        let mut digest = Digest::new();
        let properties: Vec<_> = settings.properties.iter().collect();
        digest.add(&serde_json::to_vec(&(&job, properties, needed_runs)).map_err(io::Error::from)?);

        for program in programs(&settings, bundled).iter().map(Location::local).filter(is_external) {
            digest.add_local(program.path())?;
        }
        let is_wanted = |location: &Location| {
            let name = location.file_name().to_string_lossy();
            name != "__pycache__" && !name.contains(".streamrun-") && is_external(location)
        };
        for shipment in settings.shipments.iter().filter(|shipment| is_external(&shipment.source)) {
            walk(&shipment.source, &stores, &is_wanted)?.iter().try_for_each(|file| digest.add_file(file))?;
        }
        let mut one = settings.clone();
        for list in &job.input {
            one.job.input = vec![list.clone()];
            // An output in scratch space is gone once the flow has succeeded. Any other miss fails the job.
            let files = list_inputs(&one, &stores).map(|inputs| inputs.files).unwrap_or_default();
            // An output is a folder, so one file speaks for its neighbours.
            let folders =
                files.chunk_by(|one, other| one.location.path().parent() == other.location.path().parent());
            let external =
                folders.filter(|files| files.first().is_some_and(|file| is_external(&file.location)));
            external.flatten().try_for_each(|file| digest.add_file(file))?;
        }
        let named = named_files(&settings).into_iter().filter(|path| is_external(&Location::local(path)));
        let named =
            named.filter_map(|path| Some((path.to_string_lossy().into(), digest_of(&path)?))).collect();
        Ok(Self { digest: digest.finish(), named })
    }

    /// Forgets the named files that changed while the job ran, such as its log. A script is never one of those.
    pub fn forget_written_files(&mut self) {
        self.named.retain(|path, digest| {
            is_script(path.as_ref()) || digest_of(path.as_ref()).as_ref() == Some(digest)
        });
    }

    pub fn still_holds(&self, now: &Self) -> bool {
        self.digest == now.digest
            && self.named.iter().all(|(path, digest)| now.named.get(path) == Some(digest))
    }
}

/// None if there is no such output.
pub fn list_output(output: &Location, stores: &Stores) -> io::Result<Option<Listing>> {
    if stores.stat(output)?.is_none() {
        return Ok(None);
    }
    let entry = |file: Listed| {
        let name = file.location.path().strip_prefix(output.path()).unwrap_or(file.location.path());
        (name.to_string_lossy().into(), format!("{} {}", file.length, file.version))
    };
    Ok(Some(walk(output, stores, &|_| true)?.into_iter().map(entry).collect()))
}

/// The programs that are not shipped. One that cannot be found is among the shipped files, or fails the job.
fn programs(settings: &Settings, bundled: &Bundled) -> Vec<PathBuf> {
    let dir = settings.paths.dir.as_path();
    let found =
        settings.processes().filter_map(|link| Program::find(&link.command.program, &[dir], bundled).ok());
    found.map(|program| dir.join(program.path)).collect()
}

/// The files that the stages' words name, be it whole, after `=`, or within a shell script.
fn named_files(settings: &Settings) -> Vec<PathBuf> {
    let mut names = Vec::new();
    let variables = settings.cmdenv.iter().map(|variable| &variable.value);
    for word in settings.processes().flat_map(|link| link.command.words()).chain(variables) {
        names.push(word.as_bytes());
        let mut is_written = false;
        for piece in word.as_bytes().split_inclusive(|byte| b" \t\n|;&<>()='\"".contains(byte)) {
            let name = piece.strip_suffix(b"=").unwrap_or(piece);
            let name = name.split(|byte| b" \t\n|;&<>()'\"".contains(byte)).next().unwrap_or_default();
            names.extend((!is_written).then_some(name));
            is_written = piece.ends_with(b">") || is_written && name.is_empty();
        }
    }
    names
        .into_iter()
        .map(|name| settings.paths.dir.join(OsStr::from_bytes(name)))
        .filter(|path| path.is_file())
        .collect()
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    path.extension().is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known))
        || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

fn digest_of(path: &Path) -> Option<String> {
    let mut digest = Digest::new();
    digest.add_local(path).ok().map(|()| digest.finish())
}

struct Digest {
    hasher: Hasher,
    unread_budget: u64,
}

impl Digest {
    fn new() -> Self {
        Self { hasher: Hasher::new(), unread_budget: READ_BUDGET }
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
