//! Private working folders for the stages of a job that ships files, or that came through a stand-in.
//!
//! Processes that run at once never share a folder. A folder is used again once it has been put back as it
//! was, so a file is copied once per folder and not once per task. Archives are unpacked once, and linked.
//! All copies are made from one snapshot, so every task sees the same version.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::archive;
use super::program::near_file;
use crate::job::first_line;
use crate::job::is_executable;
use crate::job::{FileRole, UsedFile, below, is_script};
use crate::job::{Settings, Shipment};
use crate::messages::error::{Context, Error, Result, at};
use crate::storage::walk;
use crate::storage::{OwnedDir, Stores, if_present, remove_all};
use crate::sys::sync::lock;
use walkdir::WalkDir;

/// How the names of the folders start.
const WORK: &str = "work";

enum Content {
    Folder,
    CopyOf(PathBuf),
    LinkTo(PathBuf),
}

pub struct Workdirs {
    /// What each folder holds, parents first.
    contents: BTreeMap<PathBuf, Content>,
    idle: Mutex<Vec<Folder>>,
    made: AtomicUsize,
    scratch: OwnedDir,
    real_scratch: PathBuf,
}

#[derive(Default)]
struct Folder {
    path: PathBuf,
    stamps: HashMap<PathBuf, EntryState>,
}

/// Changes when a stage changes the entry.
type EntryState = (u64, u32, Option<(u64, i64, i64)>);

fn stamp(entry: &Metadata) -> EntryState {
    (entry.ino(), entry.mode(), (!entry.is_dir()).then(|| (entry.len(), entry.mtime(), entry.mtime_nsec())))
}

/// A folder for one process.
pub struct Lease<'a> {
    folder: Folder,
    pool: &'a Workdirs,
}

impl Lease<'_> {
    pub fn path(&self) -> &Path {
        &self.folder.path
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        lock(&self.pool.idle).push(std::mem::take(&mut self.folder));
    }
}

impl Workdirs {
    pub fn new(settings: &Settings, stores: &Stores) -> Result<Self> {
        let scratch = OwnedDir::scratch()?;
        let mut pool = Self {
            contents: BTreeMap::new(),
            idle: Mutex::default(),
            made: 0.into(),
            real_scratch: scratch.path().canonicalize()?,
            scratch,
        };
        for shipment in &settings.shipments {
            pool.add_shipment(shipment, settings, stores)?;
        }
        for file in settings
            .stage_files()
            .iter()
            .filter(|file| matches!(file.role, FileRole::Argument | FileRole::Written))
        {
            pool.add_named_file(file, settings, stores)
                .context(|| format!("cannot copy {}", file.word.display()))?;
        }
        if settings.is_standalone() {
            pool.link_all_in(&settings.paths.dir).context(|| "cannot list the working directory".into())?;
        }
        Ok(pool)
    }

    fn add_shipment(&mut self, shipment: &Shipment, settings: &Settings, stores: &Stores) -> Result<()> {
        let action = || format!("cannot ship {}", settings.paths.show(&shipment.source));
        if shipment.snapshot.is_none() && stores.stat(&shipment.source).context(action)?.is_none() {
            let near = shipment.source.as_local().map(|path| near_file(path.as_os_str(), &[Path::new("/")]));
            return Err(Error::refused(format!(
                "cannot ship {}: it does not exist{}",
                shipment.source,
                near.unwrap_or_default()
            )));
        }
        let snapshot = match &shipment.snapshot {
            Some(taken) => PathBuf::from(taken),
            None => {
                let path = self.fresh_path("shipped");
                shipment.copy_to(&path, stores, &settings.streams).map(|()| path).context(action)?
            }
        };
        let (name, unpacked) =
            (below(Path::new(&shipment.name)).unwrap_or_default(), self.fresh_path("archive"));
        let file_name = shipment.source.file_name().to_string_lossy();
        if snapshot.is_dir() {
            self.add(name.clone(), Content::Folder);
            for entry in walk(&snapshot) {
                let entry = entry.context(action)?;
                let inner = name.join(entry.path().strip_prefix(&snapshot).unwrap_or(entry.path()));
                self.add(
                    inner,
                    if entry.file_type().is_dir() {
                        Content::Folder
                    } else {
                        Content::CopyOf(entry.into_path())
                    },
                );
            }
        } else if shipment.is_archive && archive::unpack(&snapshot, &file_name, &unpacked).context(action)? {
            self.add(name, Content::LinkTo(unpacked));
        } else {
            self.add(name, Content::CopyOf(snapshot));
        }
        Ok(())
    }

    /// Standalone Hadoop runs tasks in the job's own folder, so its scripts use the files there unshipped.
    fn link_all_in(&mut self, start: &Path) -> io::Result<()> {
        let made = self.contents.iter().filter(|(_, content)| matches!(content, Content::Folder));
        let folders: Vec<PathBuf> = made.map(|(name, _)| name.clone()).chain([PathBuf::new()]).collect();
        for folder in folders {
            for entry in if_present(fs::read_dir(start.join(&folder)))?.into_iter().flatten() {
                let entry = entry?;
                self.contents.entry(folder.join(entry.file_name())).or_insert(Content::LinkTo(entry.path()));
            }
        }
        Ok(())
    }

    /// Lets a command's word that names a file from the job's folder name it from the private one too.
    fn add_named_file(&mut self, file: &UsedFile, settings: &Settings, stores: &Stores) -> io::Result<()> {
        let Some(name) = file.name_in_folder() else { return Ok(()) };
        let original = settings.paths.dir.join(&name);
        let is_taken = |path: &Path| {
            self.contents.get(path).is_some_and(|content| path == name || !matches!(content, Content::Folder))
        };
        if !original.is_file() || name.ancestors().any(is_taken) {
            return Ok(());
        }
        let shipped =
            settings.shipments.iter().find(|shipment| shipment.source.as_local() == Some(&original));
        let content = match shipped {
            Some(shipment) => Content::LinkTo(
                name.components().skip(1).map(|_| "..").collect::<PathBuf>().join(&shipment.name),
            ),
            None if settings.is_standalone() || is_program(&original) => Content::LinkTo(original),
            // Through a link, a stage's scratch file would overwrite the user's file of that name.
            None => {
                let snapshot = self.fresh_path("named");
                stores.download(&file.location, &snapshot)?;
                Content::CopyOf(snapshot)
            }
        };
        self.add(name, content);
        Ok(())
    }

    fn fresh_path(&self, kind: &str) -> PathBuf {
        self.scratch.path().join(format!("{kind}-{}", self.made.fetch_add(1, Ordering::Relaxed)))
    }

    fn add(&mut self, name: PathBuf, content: Content) {
        for parent in name.ancestors().skip(1).filter(|parent| *parent != Path::new("")) {
            self.contents.entry(parent.into()).or_insert(Content::Folder);
        }
        self.contents.insert(name, content);
    }

    /// Gives a run bit to a program inside an archive. The user's own files are left alone.
    pub fn make_runnable(&self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && real.starts_with(&self.real_scratch)
            && real.is_file()
        {
            let _ = fs::set_permissions(real, PermissionsExt::from_mode(0o755));
        }
    }

    /// The name that `path` has in every folder, if it lies in one or in an unpacked archive.
    pub fn name_in_folder(&self, path: &Path) -> Option<PathBuf> {
        let inside =
            path.strip_prefix(self.scratch.path()).or_else(|_| path.strip_prefix(&self.real_scratch)).ok()?;
        let mut parts = inside.components();
        let top = self.scratch.path().join(parts.next()?);
        let is_unpacked_there =
            |(_, content): &(_, &Content)| matches!(content, Content::LinkTo(target) if *target == top);
        let is_folder = top.file_name()?.to_string_lossy().starts_with(WORK);
        let start = if is_folder { Path::new("") } else { self.contents.iter().find(is_unpacked_there)?.0 };
        Some(start.join(parts))
    }

    pub fn lease(&self) -> Result<Lease<'_>> {
        let idle = lock(&self.idle).pop();
        let mut folder = idle.unwrap_or_else(|| Folder { path: self.fresh_path(WORK), ..Folder::default() });
        self.restore(&mut folder)
            .context(|| format!("cannot copy the shipped files to {}", folder.path.display()))?;
        Ok(Lease { folder, pool: self })
    }

    fn restore(&self, folder: &mut Folder) -> io::Result<()> {
        fs::create_dir_all(&folder.path)?;
        // The last stage may have made it read-only.
        fs::set_permissions(&folder.path, PermissionsExt::from_mode(0o755))?;
        let mut intact = HashMap::new();
        let mut entries = WalkDir::new(&folder.path).min_depth(1).into_iter();
        while let Some(entry) = entries.next().transpose()? {
            let (name, found) =
                (entry.path().strip_prefix(&folder.path).unwrap_or(entry.path()), entry.metadata()?);
            if folder.stamps.get(name) == Some(&stamp(&found)) {
                intact.insert(name.into(), stamp(&found));
                continue;
            }
            if found.is_dir() {
                entries.skip_current_dir();
            }
            remove_all(entry.path())?;
        }
        folder.stamps = intact;
        for (name, content) in &self.contents {
            if !folder.stamps.contains_key(name) {
                let path = folder.path.join(name);
                match content {
                    Content::Folder => fs::create_dir(&path)?,
                    Content::LinkTo(target) => symlink(target, &path)?,
                    Content::CopyOf(source) => copy(source, &path)?,
                }
                folder.stamps.insert(name.clone(), stamp(&path.symlink_metadata()?));
            }
        }
        Ok(())
    }
}

fn copy(source: &Path, to: &Path) -> io::Result<()> {
    fs::copy(source, to).map_err(|error| at(source.display(), error))?;
    fs::set_permissions(to, PermissionsExt::from_mode(0o755))?;
    // With the original's time, even a write in this very clock tick changes the stamp.
    File::open(to)?.set_modified(fs::metadata(source)?.modified()?)
}

/// A program must stay where it is, since it finds its modules and libraries beside its real path.
/// So must a file that cannot be read, and so cannot be copied.
fn is_program(path: &Path) -> bool {
    is_executable(path) || is_script(path) || first_line(path).is_none()
}
