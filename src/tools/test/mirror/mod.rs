//! Mirrors of the project, in which stages run, so that nothing they write reaches the user's files.
//!
//! A mirror is a folder in scratch space that stands for `/`: the image of `/a/b` is `MIRROR/a/b`. So every
//! relative path, however many `..` it has, stays inside. A mirror that a test leaves as it found it serves the next.

mod survey;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

pub use survey::Wanted;
use survey::{Image, Survey};
use walkdir::WalkDir;

use crate::messages::error::at;
use crate::storage::{Location, if_present, remove_all};
use crate::sys;

const ROOT: &str = "root";
const WORK: &str = "work";

pub struct Mirrors {
    folder: PathBuf,
    survey: Survey,
    made: usize,
    idle: Vec<Mirror>,
}

pub struct Mirror {
    folder: PathBuf,
    pub root: PathBuf,
    mounted: Vec<PathBuf>,
    /// Its snapshot as it was made.
    pristine: u64,
}

impl Mirrors {
    /// They are made in `scratch`, and of overlays if this process `may_mount` and the kernel agrees.
    pub fn new(wanted: &Wanted, scratch: &Path, may_mount: bool) -> io::Result<Self> {
        let folder = scratch.canonicalize()?;
        let with = |mount_points, name| Self {
            survey: Survey::of(wanted, mount_points, &folder),
            folder: folder.join(name),
            made: 0,
            idle: Vec::new(),
        };
        if may_mount && let Some(mount_points) = sys::enter_mount_namespace()? {
            let mut mirrors = with(Some(mount_points), "overlays");
            // Not every kernel and file system takes part in an overlay.
            let is_usable = |mirror: Mirror| {
                wanted.working.iter().all(|real| tempfile::tempfile_in(mirror.image_of(real)).is_ok())
            };
            if mirrors.take().is_ok_and(is_usable) {
                return Ok(mirrors);
            }
        }
        Ok(with(None, "copies"))
    }

    /// The first thing in the project that the mirrors lack.
    pub fn left_out(&self) -> Option<&Path> {
        self.survey
            .left_out
            .as_deref()
            .filter(|_| !self.survey.images.values().any(|image| *image == Image::Overlay))
    }

    pub fn take(&mut self) -> io::Result<Mirror> {
        if let Some(idle) = self.idle.pop() {
            return Ok(idle);
        }
        self.made += 1;
        let folder = self.folder.join(self.made.to_string());
        let mut mirror = Mirror { root: folder.join(ROOT), folder, mounted: Vec::new(), pristine: 0 };
        fs::create_dir_all(&mirror.root)?;
        for (real, image) in &self.survey.images {
            mirror.add(real, image).map_err(|error| at(real.display(), error))?;
        }
        mirror.pristine = mirror.snapshot()?;
        Ok(mirror)
    }

    pub fn put_back(&mut self, mirror: Mirror) {
        if mirror.snapshot().is_ok_and(|now| now == mirror.pristine) {
            self.idle.push(mirror);
        }
    }
}

impl Mirror {
    /// `real` is absolute.
    pub fn image_of(&self, real: &Path) -> PathBuf {
        self.root.join(real.strip_prefix("/").unwrap_or(real))
    }

    /// Makes `place` lead to `target`, if it is in the mirror.
    pub fn redirect(&self, place: &Location, target: &Path) -> io::Result<()> {
        let real = place.canonical().path;
        if place.as_local().is_none() || !real.starts_with(&self.root) {
            return Ok(());
        }
        if_present(remove_all(&real))?;
        real.parent().map_or(Ok(()), fs::create_dir_all)?;
        symlink(target, real)
    }

    fn add(&mut self, real: &Path, image: &Image) -> io::Result<()> {
        let place = self.image_of(real);
        let made = match image {
            Image::Folder => return fs::create_dir(place),
            Image::Overlay => return self.mount(real, place),
            Image::Copy => copy(real, &place),
            Image::LinkTo(target) => link(&self.image_of(target), &place),
            Image::Real => link(real, &place),
        };
        // Others' files come and go around the project, and what we may not touch, no stage may.
        match made {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(()),
            other => other,
        }
    }

    fn mount(&mut self, real: &Path, place: PathBuf) -> io::Result<()> {
        let [changes, work] =
            ["changes", WORK].map(|name| self.folder.join(name).join(self.mounted.len().to_string()));
        [&place, &changes, &work].into_iter().try_for_each(fs::create_dir_all)?;
        sys::mount_overlay(real, &place, &changes, &work)?;
        self.mounted.push(place);
        Ok(())
    }

    /// A hash that any change to the mirror changes. An overlay is not entered, since its folder of changes says all.
    fn snapshot(&self) -> io::Result<u64> {
        let (mut hasher, work) = (DefaultHasher::new(), self.folder.join(WORK));
        let is_own = |path: &Path| path != work && !self.mounted.iter().any(|place| place == path);
        let entries = WalkDir::new(&self.folder).into_iter();
        for entry in entries.filter_entry(|entry| !entry.file_type().is_dir() || is_own(entry.path())) {
            let entry = entry?;
            let state = entry.metadata()?;
            let content = (!state.is_dir()).then(|| (state.len(), state.mtime(), state.mtime_nsec()));
            (entry.depth(), entry.file_name(), state.mode(), state.ino(), content).hash(&mut hasher);
        }
        Ok(hasher.finish())
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // What is left goes with the rest of the scratch space.
        let stuck = self.mounted.iter().filter(|place| sys::unmount(place).is_err()).count();
        if stuck == 0 {
            let _ = remove_all(&self.folder);
        }
    }
}

fn copy(real: &Path, place: &Path) -> io::Result<()> {
    fs::copy(real, place)?;
    // With the original's time, even a write in this very clock tick shows in a snapshot.
    File::open(place)?.set_modified(real.metadata()?.modified()?)
}

/// In an overlay, it replaces the real link.
fn link(target: &Path, place: &Path) -> io::Result<()> {
    if_present(fs::remove_file(place))?;
    symlink(target, place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_keep_changes_from_the_project_and_leave_out_what_is_too_large() {
        let (top, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let real = top.path().canonicalize().unwrap();
        let job = real.join("job");
        fs::create_dir(&job).unwrap();
        for name in ["job/own", "above", "target"] {
            fs::write(real.join(name), "real").unwrap();
        }
        symlink(real.join("target"), job.join("link")).unwrap();
        symlink("circle", job.join("circle")).unwrap();
        File::create(job.join("huge")).unwrap().set_len(1 << 40).unwrap();
        let wanted = Wanted { working: [job.clone()].into(), ..Wanted::default() };
        let mut mirrors = Mirrors::new(&wanted, scratch.path(), false).unwrap();
        assert_eq!(mirrors.left_out(), Some(&*job.join("huge")));
        for name in ["own", "own", "../above", "link", "link"] {
            let mirror = mirrors.take().unwrap();
            let image = mirror.image_of(&job).join(name);
            assert_eq!(fs::read(&image).unwrap(), b"real");
            fs::write(image, "dirt").unwrap();
            assert_eq!(fs::read(job.join(name)).unwrap(), b"real");
            mirrors.put_back(mirror);
        }
    }
}
