//! A digest of all that decides a job's result.

use std::collections::BTreeMap;

use std::fs::File;
use std::io::{self};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use blake3::Hasher;
use serde::{Deserialize, Serialize};

use crate::flow::outputs::OutputIndex;

use crate::job::list_inputs;
use crate::job::{FileRole, Job, Settings, UsedFile, is_script};
use crate::messages::error::Result;
use crate::stage::{Bundled, Program};
use crate::storage::is_staging;
use crate::storage::{Listed, Location};

/// Larger files, and those past the budget, are known by their size, times and inode.
const LARGEST_READ: u64 = 4 << 20;
const READ_BUDGET: u64 = 64 << 20;
/// What opening a file counts for in the budget.
const OPENING_COST: u64 = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of the settings, programs, shipped files and inputs, and of the runs of the jobs that it needs.
    digest: String,
    /// The files that commands name, each with a digest of its own.
    named: BTreeMap<String, String>,
}

impl Fingerprint {
    /// What lies in the flow's `outputs` is left out, since `needed_runs` stands for it.
    pub fn of(
        settings: &Settings,
        needed_runs: &[u64],
        outputs: &OutputIndex,
        bundled: &Bundled,
    ) -> Result<Self> {
        let job = Job { overwrite: false, bisect: false, keep: None, parallel: None, ..settings.job.clone() };
        let stores = settings.stores();
        let is_external = |location: &Location| outputs.holding(&location.canonical()).is_none();
        let mut digest = Digest::new();
        let properties: Vec<_> = settings.properties.iter().collect();
        digest.add(&serde_json::to_vec(&(&job, properties, needed_runs)).map_err(io::Error::from)?);

        for program in programs(settings, bundled).iter().map(Location::local).filter(is_external) {
            digest.add_local(program.path())?;
        }
        let is_wanted = |location: &Location| {
            let name = location.file_name();
            name != "__pycache__" && !is_staging(name) && is_external(location)
        };
        for shipment in settings.shipments.iter().filter(|shipment| is_external(&shipment.source)) {
            stores.walk(&shipment.source, &is_wanted)?.iter().try_for_each(|file| digest.add_file(file))?;
        }

        for list in &job.input {
            let one = settings.varied(|resolved| resolved.job.input = vec![list.clone()])?;
            // An output in scratch space is gone once the flow has succeeded. Any other miss fails the job.
            let files = list_inputs(&one, &stores).map(|inputs| inputs.files).unwrap_or_default();
            // An output is a folder, so one file speaks for its neighbours.
            let folders =
                files.chunk_by(|one, other| one.location.path().parent() == other.location.path().parent());
            let external =
                folders.filter(|files| files.first().is_some_and(|file| is_external(&file.location)));
            external.flatten().try_for_each(|file| digest.add_file(file))?;
        }
        let is_read = |file: &UsedFile| {
            matches!(file.role, FileRole::Argument | FileRole::Variable) && is_external(&file.location)
        };
        let named = settings
            .stage_files()
            .into_iter()
            .filter(is_read)
            .filter(|file| file.location.as_local().is_some_and(Path::is_file));
        let named = named
            .filter_map(|file| Some((file.location.to_string(), digest_of(file.location.path())?)))
            .collect();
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

/// The programs that are not shipped. One that cannot be found is among the shipped files, or fails the job.
fn programs(settings: &Settings, bundled: &Bundled) -> Vec<PathBuf> {
    let dir = settings.paths.dir.as_path();
    let found =
        settings.processes().filter_map(|link| Program::find(&link.command.program, &[dir], bundled).ok());
    found.map(|program| dir.join(program.path)).collect()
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
