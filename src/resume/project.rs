//! What one run knows of the files around its jobs.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use super::digests::Digests;
use super::tree::{Sort, Tree};
use crate::job::{FileRole, Settings, list_inputs};
use crate::messages::error::{Error, Result};
use crate::storage::remote::SUCCESS;
use crate::storage::{Listed, Location, Stores, real_path};
use crate::sys::sync::lock;

pub struct Project {
    pub digests: Digests,
    pub ignored_variables: Vec<String>,
    /// Those that change the stages' environment on a cluster.
    pub runner_options: Vec<String>,
    pub jobs: Vec<Arc<Settings>>,
    /// None for a single job.
    pub flow_file: Option<PathBuf>,
    /// The real paths of what streamrun itself writes: outputs, reports, kept work and records.
    own: Vec<PathBuf>,
    pub(super) began: SystemTime,
    pub(super) has_told_of_folder_rule: AtomicBool,
    exempt: OnceLock<HashSet<PathBuf>>,
    trees: Mutex<HashMap<PathBuf, Arc<Tree>>>,
}

impl Project {
    /// `own` need not list the jobs' outputs.
    pub fn new(jobs: Vec<Arc<Settings>>, flow_file: Option<PathBuf>, mut own: Vec<PathBuf>) -> Self {
        // Either may be a log in the project.
        own.extend(["/dev/stdout", "/dev/stderr"].map(PathBuf::from));
        for job in &jobs {
            own.extend(job.output.as_ref().and_then(Location::as_local).map(PathBuf::from));
            own.extend(job.job.keep.as_ref().map(|keep| job.paths.dir.join(keep)));
        }
        Self {
            digests: Digests::default(),
            ignored_variables: Vec::new(),
            runner_options: Vec::new(),
            jobs,
            flow_file,
            own: own.iter().map(real_path).collect(),
            began: SystemTime::now(),
            has_told_of_folder_rule: false.into(),
            exempt: OnceLock::new(),
            trees: Mutex::default(),
        }
    }

    fn is_own(&self, path: &Path) -> bool {
        self.own.iter().any(|own| own == path)
    }

    /// Whether a listing that a stage of `job` makes leaves out the real path `path`. Other jobs' outputs are left
    /// out only of the job's own folder, which Python lists for its imports, and only unless it `counts_outputs`.
    pub fn is_unlisted(&self, path: &Path, job: &Settings, counts_outputs: bool) -> bool {
        let output = job.output.as_ref().and_then(Location::as_local).map(real_path);
        let is_beside_job = path.parent() == Some(&real_path(&job.paths.dir));
        let leads_to_own = || self.own.iter().any(|own| own.starts_with(path));
        output.is_some_and(|output| output == path)
            || (is_beside_job && !counts_outputs && (leads_to_own() || is_output(path)))
            || (path.is_file() && self.is_own(path))
    }

    /// All that is in the real folder `root`, as it was when it was first asked for.
    pub(super) fn tree(&self, root: &Path) -> Arc<Tree> {
        let exempt = self.exempt.get_or_init(|| self.list_exempt());
        let sort = |path: &Path, is_dir| match is_dir {
            _ if exempt.contains(path) => Sort::LeftOut,
            true if is_output(path) => Sort::Output,
            _ => Sort::Counted,
        };
        let read = || Tree::read(root, &sort, &self.digests).into();
        lock(&self.trees).entry(root.into()).or_insert_with(read).clone()
    }

    /// The files that count in other ways: the flow, the jobs' inputs, and what commands write to.
    fn list_exempt(&self) -> HashSet<PathBuf> {
        let mut files: HashSet<_> =
            self.own.iter().cloned().chain(self.flow_file.iter().map(real_path)).collect();
        for job in &self.jobs {
            let is_local = |list: &[u8]| job.paths.locate(list).is_ok_and(|input| input.as_local().is_some());
            let inputs = present_inputs(job, &Stores::default(), is_local).unwrap_or_default();
            for neighbours in inputs.chunk_by(is_in_same_folder) {
                let folder = real_path(neighbours[0].location.path().parent().unwrap_or(Path::new("/")));
                files.extend(neighbours.iter().map(|file| folder.join(file.location.file_name())));
            }
            let written = job.stage_files().into_iter().filter(|file| file.role == FileRole::Written);
            files.extend(written.map(|file| real_path(file.location.path())));
        }
        files
    }
}

pub fn is_output(folder: &Path) -> bool {
    folder.join(SUCCESS).is_file()
}

pub fn is_in_same_folder(one: &Listed, other: &Listed) -> bool {
    one.location.path().parent() == other.location.path().parent()
}

/// The files of the `-input` lists that are `wanted`. An earlier job's output may be missing.
pub fn present_inputs(
    job: &Settings,
    stores: &Stores,
    wanted: impl Fn(&[u8]) -> bool,
) -> Result<Vec<Listed>> {
    let mut files = Vec::new();
    for list in job.job.input.iter().filter(|list| wanted(list.as_bytes())) {
        match list_inputs(&job.varied(|resolved| resolved.job.input = vec![list.clone()])?, stores) {
            Err(Error::Refused(_)) => {}
            listed => files.extend(listed?.files),
        }
    }
    Ok(files)
}
