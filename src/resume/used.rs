//! What observed stages used, and whether it is still the same.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::named::{is_of_project, named_in_file};
use super::project::{Project, is_output};

use crate::job::Settings;
use crate::stage::{Access, FileStamp, Launcher, PathState, Sighting};
use crate::storage::{Location, RawPath, real_path};
use crate::sys::{self, sync::lock};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Use {
    /// Relative if it is in the stage's private working folder.
    pub path: RawPath,
    access: Access,
    /// A file stands by its digest.
    state: PathState<String>,
    /// For a listing: the names that the task itself wrote there.
    written: Vec<RawPath>,
    /// For a listing: the task used an output in that folder, so it may be looking for others.
    counts_outputs: bool,
}

/// What is known of the files that some processes used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Seen {
    pub uses: BTreeSet<Use>,
    /// The variables that the project's files among them name.
    pub named: BTreeSet<String>,
    /// Some were not observed.
    pub is_partial: bool,
    /// Why their work cannot be kept.
    pub flaw: Option<String>,
}

impl Seen {
    /// For processes that have just ended. `sightings` has those of each.
    pub fn of(
        sightings: Option<Vec<Vec<Sighting>>>,
        launcher: &Launcher,
        project: &Project,
        job: &Settings,
    ) -> Self {
        let mut seen = Self { is_partial: sightings.is_none(), ..Self::default() };
        let sightings: Vec<_> = sightings.into_iter().flatten().flatten().collect();
        let written: Vec<&Path> = sightings
            .iter()
            .filter_map(|sighting| match sighting {
                Sighting::Wrote(path) => Some(&**path),
                _ => None,
            })
            .collect();
        let streamrun =
            sys::own_program().and_then(|path| path.metadata()).map(|file| FileStamp::of(&file)).ok();
        for sighting in &sightings {
            let (Sighting::Used(path, ..) | Sighting::Reread(path)) = sighting else { continue };
            let Some(lasting) = launcher.lasting_path(path) else { continue };
            let shown = || show(&lasting, job);
            let Sighting::Used(_, access, state) = sighting else {
                seen.flaw = Some(format!("a stage changed {}, which it also reads", shown()));
                continue;
            };
            if *access == Access::Resolve && lasting.is_relative() {
                continue;
            }
            let has_appeared = || {
                PathState::of(path, *access) != PathState::Missing
                    && !written.iter().any(|own| real_path(&**path).starts_with(own))
            };
            if *state == PathState::Missing && has_appeared() {
                seen.flaw = Some(format!("{} appeared while a stage ran", shown()));
            }
            let digest = |stamp| {
                if FileStamp::of(&path.metadata()?) != stamp {
                    return Err(io::ErrorKind::InvalidData.into());
                }
                if Some(stamp) != streamrun && is_of_project(&job.paths.dir.join(&lasting), &job.paths.dir) {
                    seen.named.extend(named_in_file(path, stamp, &project.digests)?);
                }
                project.digests.content(path, stamp)
            };
            let Ok(mut state) = state.clone().with_file(digest) else {
                seen.flaw = Some(format!("{} changed while a stage used it", shown()));
                continue;
            };
            let (mut own_names, mut counts_outputs) = (Vec::new(), false);
            if let PathState::Listing(names) = &mut state {
                let folder = real_path(&**path);
                let here = written.iter().filter(|file| file.parent() == Some(&folder));
                own_names = here.filter_map(|file| Some(Path::new(file.file_name()?).into())).collect();
                names.retain(|name| !own_names.contains(&plain(name)));
                counts_outputs = sightings.iter().any(|other| is_inside_output(other, path));
            }
            seen.uses.insert(Use {
                path: lasting.into(),
                access: *access,
                state,
                written: own_names,
                counts_outputs,
            });
        }
        seen
    }

    pub fn add(&mut self, other: &Self) {
        for one in &other.uses {
            if !self.uses.contains(one) {
                self.uses.insert(one.clone());
            }
        }
        self.is_partial |= other.is_partial;
        self.flaw = self.flaw.take().or_else(|| other.flaw.clone());
    }
}

/// Whether `sighting` is of something inside an output that lies in `folder`.
fn is_inside_output(sighting: &Sighting, folder: &Path) -> bool {
    let Sighting::Used(path, ..) = sighting else { return false };
    let mut names = path.strip_prefix(folder).into_iter().flatten();
    names.next().is_some_and(|output| names.next().is_some() && is_output(&folder.join(output)))
}

/// A name in a listing, without the mark of its type.
fn plain(name: &Path) -> RawPath {
    let bytes = name.as_os_str().as_encoded_bytes();
    let bare = bytes.strip_suffix(b"/").or_else(|| bytes.strip_suffix(b"@")).unwrap_or(bytes);
    Path::new::<std::ffi::OsStr>(std::os::unix::ffi::OsStrExt::from_bytes(bare)).into()
}

fn show(path: &Path, job: &Settings) -> String {
    job.paths.show(&Location::local(job.paths.dir.join(path)))
}

/// None for a file that changes as it is read.
type StateNow = Option<PathState<String>>;

/// Compares uses with what there is now. It looks at each path once.
pub struct Checker<'a> {
    project: &'a Project,
    job: &'a Settings,
    /// The working folder that a stage would get now.
    working_folder: &'a Path,
    states: Mutex<HashMap<(RawPath, Access), Arc<StateNow>>>,
}

impl<'a> Checker<'a> {
    pub fn new(project: &'a Project, job: &'a Settings, working_folder: &'a Path) -> Self {
        Self { project, job, working_folder, states: Mutex::default() }
    }

    /// The first change. A file that changed says more than a listing, so those come first.
    pub fn change<'u>(&self, uses: impl Iterator<Item = &'u Use>) -> Option<String> {
        let (listings, others): (Vec<_>, Vec<_>) = uses.partition(|used| used.access == Access::List);
        others.into_iter().chain(listings).find_map(|used| self.change_of(used))
    }

    fn change_of(&self, used: &Use) -> Option<String> {
        let (path, key) = (self.working_folder.join(&*used.path), (used.path.clone(), used.access));
        let known = lock(&self.states).get(&key).cloned();
        let now = known.unwrap_or_else(|| {
            let content = |stamp| self.project.digests.content(&path, stamp);
            let now = Arc::new(PathState::of(&path, used.access).with_file(content).ok());
            lock(&self.states).insert(key, now.clone());
            now
        });
        let (path, how): (PathBuf, _) = match (&used.state, &*now) {
            (then, Some(now)) if then == now => return None,
            (PathState::Listing(then), Some(PathState::Listing(now))) => {
                let folder = real_path(&path);
                let counts = |name: &RawPath| {
                    !used.written.contains(name)
                        && !self.project.is_unlisted(&folder.join(&**name), self.job, used.counts_outputs)
                };
                let only_in = |one: &[RawPath], other: &[RawPath]| {
                    one.iter()
                        .filter(|name| other.binary_search(name).is_err())
                        .map(|name| plain(name))
                        .find(counts)
                };
                let new = only_in(now, then).map(|name| (name, "is new"));
                let (name, how) = new.or_else(|| Some((only_in(then, now)?, "is gone")))?;
                (used.path.join(&*name), how)
            }
            (PathState::Missing, _) => (used.path.to_path_buf(), "is new"),
            (_, Some(PathState::Missing)) => (used.path.to_path_buf(), "is gone"),
            _ => (used.path.to_path_buf(), "changed"),
        };
        Some(format!("{} {how}", show(&path, self.job)))
    }
}

impl Use {
    /// Takes streamrun's own files out of a listing, since they may be gone by the next run.
    pub fn without_own_files(mut self, project: &Project, job: &Settings) -> Self {
        if let (PathState::Listing(names), true) = (&mut self.state, self.path.is_absolute()) {
            let folder = real_path(&*self.path);
            if folder == real_path(&job.paths.dir) {
                names.retain(|name| {
                    !project.is_unlisted(&folder.join(&*plain(name)), job, self.counts_outputs)
                });
            }
        }
        self
    }
}
