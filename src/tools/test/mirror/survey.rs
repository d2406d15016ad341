//! Deciding, once for all tests, what a mirror holds at each path.
//!
//! The survey goes outwards from what matters most: the files that jobs name, then the project's folders, then
//! the folders above them. With overlays, it only has to find the links that would lead out of the mirror.
//! Without them files are copied, and what does not fit is left out, since a link to it would let changes through.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{getegid, geteuid};

use crate::job::is_script;
use crate::storage::real_path;

/// For the project's folders.
const PROJECT: Allowance = Allowance { entries: 10_000, bytes: 128 << 20 };
/// For each level of `..`.
const ABOVE: [Allowance; 4] = [
    Allowance { entries: 1000, bytes: 32 << 20 },
    Allowance { entries: 200, bytes: 8 << 20 },
    Allowance { entries: 50, bytes: 4 << 20 },
    Allowance { entries: 50, bytes: 4 << 20 },
];
/// So many entries of an overlay are looked at in the time of one copy.
const LOOKS_FOR_A_COPY: usize = 20;
/// Likewise, so many bytes are copied in the time of one mount.
const BYTES_FOR_A_MOUNT: u64 = 1 << 20;
const SYSTEM_FOLDERS: [&str; 10] = ["bin", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr"];

/// What stands for a real path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Image {
    /// The folder with all that it holds.
    Overlay,
    Folder,
    Copy,
    /// A link to the image of this path.
    LinkTo(PathBuf),
    /// A link to the real thing: a pipe, a device, or a folder that belongs to the system or to a tool.
    Real,
}

/// What the tests will reach for.
#[derive(Default)]
pub struct Wanted {
    /// Where stages run, with no links in the paths.
    pub working: BTreeSet<PathBuf>,
    /// The tests' folders, likewise.
    pub folders: BTreeSet<PathBuf>,
    /// Where other relative paths start, likewise.
    pub starts: BTreeSet<PathBuf>,
    /// What the jobs name, as they name it.
    pub named: BTreeSet<PathBuf>,
}

#[derive(Clone, Copy)]
struct Allowance {
    entries: usize,
    bytes: u64,
}

pub struct Survey {
    /// Parents first.
    pub images: BTreeMap<PathBuf, Image>,
    /// The first thing in the project's folders that did not fit.
    pub left_out: Option<PathBuf>,
    /// None without overlays.
    mount_points: Option<Vec<PathBuf>>,
    scratch: PathBuf,
    listed: HashSet<PathBuf>,
    unlisted: VecDeque<PathBuf>,
    bytes_left: u64,
    /// The survey has left the project's folders.
    is_above: bool,
    /// In a user namespace, an overlay takes no change below a folder of another user or group.
    others_folders: Vec<PathBuf>,
}

impl Survey {
    pub fn of(wanted: &Wanted, mount_points: Option<Vec<PathBuf>>, scratch: &Path) -> Self {
        let mut survey = Self {
            images: BTreeMap::new(),
            left_out: None,
            mount_points,
            scratch: scratch.into(),
            listed: HashSet::new(),
            unlisted: VecDeque::new(),
            bytes_left: u64::MAX,
            is_above: false,
            others_folders: wanted
                .working
                .iter()
                .flat_map(|folder| folder.ancestors())
                .filter(|folder| !is_own(folder))
                .map(PathBuf::from)
                .collect(),
        };
        // The project may itself lie in a folder that would be left to its owner.
        for folder in wanted.working.iter().chain(&wanted.folders).chain(&wanted.starts) {
            survey.add(folder, false);
        }
        survey.unlisted = wanted.working.iter().chain(&wanted.folders).cloned().collect();
        let steps: BTreeSet<_> = wanted.named.iter().flat_map(|path| path.ancestors()).collect();
        for step in steps {
            if let (Some(parent), Some(name)) = (step.parent(), step.file_name()) {
                let before = survey.unlisted.len();
                survey.add_with_neighbours(&real_path(parent).join(name));
                // Of the folders on the way, only the way is needed.
                if !wanted.named.contains(step) {
                    survey.unlisted.truncate(before);
                }
            }
        }
        survey.explore(PROJECT);
        let left_out = survey.left_out.take();
        for (level, allowance) in ABOVE.into_iter().enumerate() {
            let above = wanted.working.iter().filter_map(|folder| folder.ancestors().nth(level + 1));
            survey.unlisted = above.map(PathBuf::from).collect();
            survey.is_above = true;
            survey.explore(allowance);
        }
        Self { left_out, ..survey }
    }

    /// Lists the folders that wait, and those in them, level by level.
    fn explore(&mut self, allowance: Allowance) {
        let mut looks_left = allowance.entries * LOOKS_FOR_A_COPY;
        self.bytes_left = allowance.bytes;
        while let Some(folder) = self.unlisted.pop_front() {
            if folder.starts_with(&self.scratch) || !self.listed.insert(folder.clone()) {
                continue;
            }
            let is_overlaid = self.overlay_of(&folder).is_some();
            // What the user cannot list, no stage can.
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let Some(left) = looks_left.checked_sub(if is_overlaid { 1 } else { LOOKS_FOR_A_COPY })
                else {
                    self.left_out.get_or_insert(entry.path());
                    return;
                };
                looks_left = left;
                match entry.file_type() {
                    Ok(kind) if is_overlaid && kind.is_file() => {}
                    Ok(kind) if self.is_above && !kind.is_file() && is_unrelated(&entry.path()) => {}
                    _ => self.add(&entry.path(), true),
                }
            }
        }
    }

    /// Gives images to `path`, which has no links but for its last name, and to the folders on the way.
    fn add(&mut self, path: &Path, spares_foreign: bool) {
        let (mut step, mut is_overlaid) = (PathBuf::from("/"), false);
        for name in path.iter().skip(1) {
            step.push(name);
            if !self.images.contains_key(&step) && (!is_overlaid || step == path) {
                self.add_one(&step, is_overlaid, spares_foreign);
            }
            match self.images.get(&step) {
                Some(Image::Overlay) => is_overlaid = true,
                Some(Image::Folder) => {}
                None if is_overlaid => {}
                _ => return,
            }
        }
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) && !is_foreign(path) {
            self.unlisted.push_back(step);
        }
    }

    /// A script may import what lies beside it.
    fn add_with_neighbours(&mut self, path: &Path) {
        self.add(path, true);
        if self.images.get(path) == Some(&Image::Copy) && is_script(path) {
            self.unlisted.extend(path.parent().map(PathBuf::from));
        }
    }

    fn add_one(&mut self, path: &Path, is_overlaid: bool, spares_foreign: bool) {
        let Ok(found) = path.symlink_metadata() else { return };
        let image = if path.metadata().is_ok_and(|end| !end.is_file() && !end.is_dir()) {
            Image::Real
        } else if found.is_symlink() {
            return self.add_link(path);
        } else if is_overlaid {
            return;
        } else if found.is_file() {
            Image::Copy
        } else if spares_foreign && is_foreign(path) {
            Image::Real
        } else if self.can_overlay(path) {
            Image::Overlay
        } else {
            Image::Folder
        };
        let cost = match image {
            Image::Copy => found.len(),
            Image::Overlay => BYTES_FOR_A_MOUNT,
            _ => 0,
        };
        let Some(left) = self.bytes_left.checked_sub(cost) else {
            self.left_out.get_or_insert(path.into());
            return;
        };
        self.bytes_left = left;
        self.images.insert(path.into(), image);
    }

    fn add_link(&mut self, link: &Path) {
        let target = real_path(link);
        let stays_inside = self.overlay_of(link).is_some_and(|top| target.starts_with(top))
            && link.read_link().is_ok_and(|written| written.is_relative());
        if !stays_inside {
            self.images.insert(link.into(), Image::LinkTo(target.clone()));
        }
        // Links in a circle have no end.
        if !target.is_symlink() {
            self.add_with_neighbours(&target);
        }
    }

    /// An overlay shows nothing of what is mounted below it.
    fn can_overlay(&self, folder: &Path) -> bool {
        let is_below = |point: &PathBuf| point.starts_with(folder) && point != folder;
        self.mount_points
            .as_ref()
            .is_some_and(|points| !points.iter().chain(&self.others_folders).any(is_below))
            && folder.read_dir().is_ok()
    }

    fn overlay_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|folder| self.images.get(*folder) == Some(&Image::Overlay))
    }
}

fn is_own(folder: &Path) -> bool {
    let own = (geteuid().as_raw(), getegid().as_raw());
    geteuid().is_root() || folder.metadata().is_ok_and(|found| (found.uid(), found.gid()) == own)
}

/// Of the folders around a project, those in `/` and hidden ones, such as `.ssh`, are not its business.
fn is_unrelated(folder: &Path) -> bool {
    let is_hidden = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_foreign(folder) && (is_hidden || folder.parent() == Some(Path::new("/")))
}

/// Whether this is a folder of the system, of git, of a build or of a virtual environment.
fn is_foreign(folder: &Path) -> bool {
    let is_at_top =
        folder.parent().is_some_and(|parent| parent == Path::new("/") || parent == Path::new("/usr"));
    is_at_top && SYSTEM_FOLDERS.iter().any(|name| folder.ends_with(name))
        || folder.ends_with(".git")
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|mark| folder.join(mark).exists())
}
