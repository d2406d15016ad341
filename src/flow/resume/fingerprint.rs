//! All that decides a whole job's result, so that a job that is up to date need not even start.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::flow::outputs::OutputIndex;
use crate::job::{FileRole, Job, Settings};
use crate::messages::error::Result;
use crate::resume::{
    Basis, Checker, HashKey, ReadingBudget, SealedSurroundings, Seen, Surroundings, Use, Workshop,
    is_in_same_folder, of_stamp, present_inputs,
};
use crate::stage::{Bundled, FileStamp, Program};
use crate::storage::{Listed, Location, is_staging, walk};
use crate::sys;
use crate::sys::sync::map_on_threads;

/// What a finished job depended on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    basis: Basis,
    /// Whether all its local files were read. A run without `-resume` knows large ones by their stamps.
    is_thorough: bool,
    uses: BTreeSet<Use>,
    /// If any stage was not observed.
    surroundings: Option<SealedSurroundings>,
}

/// What counts for a job beside its settings.
#[derive(Clone)]
pub struct Circumstances {
    pub key: HashKey,
    pub workshop: Arc<Workshop>,
    pub threads: usize,
    pub bundled: Bundled,
    /// What the jobs that it needs have made.
    pub needed_results: Vec<u64>,
    /// Their outputs and its own rounds. What lies there is left out, since it may be gone.
    pub outputs: Arc<OutputIndex>,
    /// For a loop: its `start` and its `until`.
    pub looping: Option<(Option<Location>, Option<String>)>,
}

/// What is known of a job before it runs. It is taken then, so that a change during the run counts as one.
pub struct Outlook {
    job: Arc<Settings>,
    circumstances: Circumstances,
    basis: Basis,
    is_thorough: bool,
    surroundings: OnceLock<Surroundings>,
}

impl Outlook {
    pub fn of(job: Arc<Settings>, circumstances: Circumstances, is_thorough: bool) -> Result<Self> {
        let basis = circumstances.basis(&job, is_thorough)?;
        let this = Self { job, circumstances, basis, is_thorough, surroundings: OnceLock::new() };
        if !this.circumstances.workshop.observes && this.job.processes().next().is_some() {
            this.surroundings();
        }
        Ok(this)
    }

    fn surroundings(&self) -> &Surroundings {
        self.surroundings.get_or_init(|| self.circumstances.surroundings(&self.job))
    }

    /// For a job whose stages used what was `seen`. None if its result cannot be vouched for.
    pub fn fingerprint(&self, seen: Seen) -> Option<Fingerprint> {
        let (job, circumstances) = (&*self.job, &self.circumstances);
        let surroundings = seen.is_partial.then(|| self.surroundings());
        if seen.flaw.is_some() || surroundings.is_some_and(|all| all.flaw(job).is_some()) {
            return None;
        }
        // The basis has all that a private working folder holds.
        let counts =
            |used: &Use| used.path.is_absolute() && circumstances.is_outside(&Location::local(&*used.path));
        let uses = seen.uses.into_iter().filter(counts);
        Some(Fingerprint {
            basis: self.basis.clone(),
            is_thorough: self.is_thorough,
            uses: uses.map(|used| used.without_own_files(&circumstances.workshop.project, job)).collect(),
            surroundings: surroundings.map(|all| all.seal(&circumstances.key)),
        })
    }
}

impl Fingerprint {
    /// None if running `job` now would give the same result.
    pub fn change(&self, job: &Settings, circumstances: &Circumstances) -> Option<String> {
        let of_uses =
            || Checker::new(&circumstances.workshop.project, job, &job.paths.dir).change(self.uses.iter());
        let of_surroundings = || {
            let before = self.surroundings.as_ref()?;
            circumstances.surroundings(job).change_since(before, &circumstances.key, job)
        };
        match circumstances.basis(job, self.is_thorough) {
            Ok(now) => now.change_since(&self.basis).or_else(of_uses).or_else(of_surroundings),
            Err(error) => Some(error.to_string()),
        }
    }

    pub fn is_observed(&self) -> bool {
        self.surroundings.is_none()
    }

    pub fn into_seen(self) -> Seen {
        Seen { is_partial: !self.is_observed(), uses: self.uses, ..Seen::default() }
    }
}

impl Circumstances {
    fn is_outside(&self, location: &Location) -> bool {
        self.outputs.is_empty() || self.outputs.holding(&location.canonical()).is_none()
    }

    fn surroundings(&self, job: &Settings) -> Surroundings {
        let links: Vec<_> = job.processes().collect();
        Surroundings::of(&self.workshop.project, job, &links, &|location| self.is_outside(location))
    }

    fn basis(&self, job: &Settings, is_thorough: bool) -> Result<Basis> {
        let (key, stores) = (&self.key, job.stores());
        let mut basis = Basis::of_environment(job, key, &self.workshop.project);
        job.properties.iter().for_each(|(name, value)| basis.add_property(name, value, key));
        let flags = Job { overwrite: false, bisect: false, keep: None, ..job.job.clone() };
        let flags = serde_json::to_vec(&(flags, &job.paths, &self.looping)).map_err(io::Error::from)?;
        basis.add("the job's settings", key.hash([flags]));
        basis.add(
            "an earlier job's output",
            key.hash(self.needed_results.iter().map(|result| result.to_le_bytes())),
        );
        let find = |word| Program::find(word, &[&job.paths.dir], &self.bundled).ok();
        let programs: Vec<_> = job.processes().map(|link| find(&link.command.program)).collect();
        basis.add("a stage's program", key.hash([format!("{programs:?}")]));

        // A private working folder also gets the files that commands name.
        let named = if job.shipments.is_empty() { Vec::new() } else { named_files(job) };
        let start = self.looping.iter().flat_map(|(start, _)| start);
        let is_wanted = |file: &Location| {
            file.file_name() != "__pycache__" && !is_staging(file.file_name()) && self.is_outside(file)
        };
        let (mut shipped, mut folders) = (Vec::new(), BTreeSet::new());
        for root in job.shipments.iter().map(|shipment| &shipment.source).chain(&named).chain(start) {
            if self.is_outside(root) {
                shipped.extend(stores.walk(root, &is_wanted)?);
                let below = root
                    .as_local()
                    .into_iter()
                    .flat_map(walk)
                    .flatten()
                    .filter(|entry| entry.file_type().is_dir());
                folders.extend(
                    below
                        .map(|entry| Location::local(entry.path()))
                        .filter(is_wanted)
                        .map(|folder| folder.uri()),
                );
            }
        }
        basis.add(
            if self.looping.is_some() { "the start or a shipped file" } else { "a shipped file" },
            self.digest(&shipped, is_thorough)?,
        );
        basis.add("a shipped folder", key.hash(folders.iter().map(|folder| folder.as_bytes())));

        // An output is a folder, so one file speaks for its neighbours.
        let inputs = present_inputs(job, &stores, |_| true)?;
        let outside = inputs.chunk_by(is_in_same_folder).filter(|files| self.is_outside(&files[0].location));
        let inputs = self.digest(&outside.flatten().cloned().collect::<Vec<_>>(), is_thorough)?;
        basis.add("the input", if job.job.input.is_empty() { never_the_same() } else { inputs });
        Ok(basis)
    }

    fn digest(&self, files: &[Listed], is_thorough: bool) -> Result<String> {
        let mut budget = ReadingBudget::new();
        let are_read: Vec<_> = files.iter().map(|file| is_thorough || budget.allows(file.length)).collect();
        let digests = map_on_threads(files.len(), if is_thorough { self.threads } else { 1 }, |index| {
            let file = &files[index];
            let content = match file.location.as_local() {
                _ if file.is_stream => never_the_same(),
                Some(path) => match FileStamp::of(&path.metadata()?) {
                    stamp if are_read[index] => self.workshop.project.digests.content(path, stamp)?,
                    stamp => of_stamp(stamp),
                },
                None => format!("{} {}", file.length, file.version),
            };
            io::Result::Ok(self.key.hash([file.location.uri().as_bytes(), content.as_bytes()]))
        })?;
        Ok(self.key.hash(digests))
    }

    /// Adds a loop's round to the digest `so_far`, with the files that it names and the first round, `job`, does not.
    pub fn add_round(&self, so_far: &str, round: &Settings, job: &Settings) -> String {
        let add = || {
            let (of_first, mut files) = (named_files(job), Vec::new());
            for file in
                named_files(round).iter().filter(|file| !of_first.contains(file) && self.is_outside(file))
            {
                files.extend(round.stores().stat(file)?);
            }
            let basis = self.basis(round, false)?.hash(&self.key);
            Result::Ok(self.key.hash([so_far, &basis, &self.digest(&files, false)?]))
        };
        add().unwrap_or_else(|_: crate::messages::error::Error| never_the_same())
    }
}

fn named_files(job: &Settings) -> Vec<Location> {
    let named = job.stage_files().into_iter().filter(|file| file.role != FileRole::Installed);
    named
        .map(|file| file.location)
        .filter(|file| file.as_local().is_some_and(|path| path.is_file()))
        .collect()
}

/// Stands for what cannot be known, such as what a pipe will give next.
fn never_the_same() -> String {
    sys::random().to_string()
}
