//! What a run with `-resume` works with, and what each of its jobs is given of that.

use crate::messages::events::Phase;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::digests::{Digests, SavedDigests};
use super::options::{ResumeOptions, ResumeWatch};
use super::project::Project;
use super::store::Store;
use super::used::Seen;

use crate::job::Settings;
use crate::storage::{RawPath, real_path};

const MOST_REPORTS: usize = 64;

/// What the runs in one folder pass on to the next.
#[derive(Default, Serialize, Deserialize)]
struct Memo {
    digests: SavedDigests,
    reports: Vec<RawPath>,
}

/// Where a run takes place.
pub struct Place {
    pub jobs: Vec<Arc<Settings>>,
    pub flow_file: Option<PathBuf>,
    /// The folders that it writes to, beside its jobs' outputs.
    pub own: Vec<PathBuf>,
    pub reports: Vec<PathBuf>,
}

/// Shared by the jobs of one run. Dropping it saves what the run has learnt, and trims the store.
pub struct Workshop {
    pub project: Project,
    /// The error says why nothing can be kept.
    pub store: Result<Store, String>,
    pub observes: bool,
    memo: Option<OpenMemo>,
}

struct OpenMemo {
    name: String,
    reports: Vec<RawPath>,
    has_new_report: bool,
}

impl Workshop {
    /// With no `options`, it keeps and observes nothing.
    pub fn open(options: Option<&ResumeOptions>, Place { jobs, flow_file, mut own, reports }: Place) -> Self {
        let folder = options.cloned().unwrap_or_default().store_folder();
        own.extend(folder.as_deref().map(Store::place).into_iter().chain(reports.iter().cloned()));
        let Some(options) = options else {
            let project = Project::new(jobs, flow_file, own);
            return Self { project, store: Err(String::new()), observes: false, memo: None };
        };
        let store = match &folder {
            None => Err("there is no home folder; name one with -resumeDir".into()),
            Some(folder) => Store::open(folder, options.size)
                .map_err(|error| format!("cannot use {}: {error}", folder.display())),
        };
        let dir = jobs.first().map(|job| job.paths.dir.as_os_str().as_encoded_bytes()).unwrap_or_default();
        let memo_name = store.as_ref().map(|store| store.key.hash([b"memo", dir])).unwrap_or_default();
        let mut memo: Memo = store.as_ref().ok().and_then(|store| store.read(&memo_name)).unwrap_or_default();
        let reports = reports.iter().map(|report| RawPath::from(real_path(report)));
        let new_reports: Vec<_> = reports.filter(|report| !memo.reports.contains(report)).collect();
        let has_new_report = !new_reports.is_empty();
        memo.reports.splice(..0, new_reports);
        memo.reports.truncate(MOST_REPORTS);

        own.extend(memo.reports.iter().map(|report| report.to_path_buf()));
        let mut project = Project::new(jobs, flow_file, own);
        project.digests = Digests::new(memo.digests);
        project.ignored_variables = options.ignored_variables.clone();
        let observes = options.watch == ResumeWatch::Calls && cfg!(target_os = "linux");
        let memo = Some(OpenMemo { name: memo_name, reports: memo.reports, has_new_report });
        Self { project, store, observes, memo }
    }

    /// For a cluster's node, which leaves its work on a `shelf` that the submitter can reach.
    pub fn on_node(shelf: &Path, observes: bool) -> Self {
        let store = Store::open(shelf, Some(u64::MAX)).map_err(|error| error.to_string());
        let project = Project::new(Vec::new(), None, Vec::new());
        Self { project, store, observes, memo: None }
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        let (Ok(store), Some(OpenMemo { name, reports, has_new_report })) = (&self.store, self.memo.take())
        else {
            return;
        };
        if has_new_report || self.project.digests.has_news() {
            let _ = store.write(&name, &Memo { digests: self.project.digests.to_save(), reports });
        }
        store.trim();
    }
}

/// What one job is given, for all its rounds if it is a loop.
pub struct Reuse {
    pub workshop: Arc<Workshop>,
    /// It runs all its tasks, and keeps them.
    pub is_forced: bool,
    /// What all its tasks used, whether they ran or were reused.
    pub seen: Mutex<Seen>,
    /// How many tasks that run a program its phases have had.
    pub tasks: Mutex<BTreeMap<Phase, usize>>,
}

impl Reuse {
    pub fn new(workshop: Arc<Workshop>, is_forced: bool) -> Arc<Self> {
        Arc::new(Self { workshop, is_forced, seen: Mutex::default(), tasks: Mutex::default() })
    }
}
