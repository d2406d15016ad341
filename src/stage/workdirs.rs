//! Private working folders for the stages of a job that ships files.
//!
//! Processes that run at once never share a folder. A folder is used again once it has been put back as it
//! was, so a file is copied once per folder and not once per task. Archives are unpacked once, and linked.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::archive;
use super::program::near_file;
use crate::job::first_line;
use crate::job::is_executable;
use crate::job::{Settings, Shipment};
use crate::messages::error::{Context, Error, Result};
use crate::storage::{OwnedDir, Stores, remove_all};
use crate::sys::sync::lock;

const SCRIPTS: [&str; 12] = ["py", "sh", "rb", "pl", "js", "mjs", "ts", "php", "lua", "jl", "R", "jar"];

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
}

#[derive(Default)]
struct Folder {
    path: PathBuf,
    stamps: HashMap<PathBuf, Stamp>,
}

/// Changes when a stage changes the entry.
type Stamp = (u64, u32, Option<(u64, i64, i64)>);

fn stamp(entry: &Metadata) -> Stamp {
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
        let mut pool = Self {
            contents: BTreeMap::new(),
            idle: Mutex::default(),
            made: 0.into(),
            scratch: OwnedDir::scratch()?,
        };
        for (index, shipment) in settings.shipments.iter().enumerate() {
            pool.add_shipment(index, shipment, stores)
                .context(|| format!("cannot ship {}", settings.paths.show(&shipment.source)))?;
        }
        for word in settings.processes().flat_map(|link| link.command.inner_words()) {
            pool.add_named_file(Path::new(word), settings);
        }
        Ok(pool)
    }

    fn add_shipment(&mut self, index: usize, shipment: &Shipment, stores: &Stores) -> Result<()> {
        let Some(found) =
            stores.stat(&shipment.source).context(|| format!("cannot ship {}", shipment.source))?
        else {
            let near = shipment.source.as_local().map(|path| near_file(path.as_os_str(), &[Path::new("/")]));
            return Err(Error::refused(format!(
                "cannot ship {}: it does not exist{}",
                shipment.source,
                near.unwrap_or_default()
            )));
        };
        let action = || format!("cannot ship {}", shipment.source);
        let downloaded = self.scratch.path().join(format!("download-{index}"));
        let source = match shipment.source.as_local() {
            Some(path) => path,
            None => stores.download(&found, &downloaded).map(|()| downloaded.as_path()).context(action)?,
        };
        let unpacked = self.scratch.path().join(format!("archive-{index}"));
        let name = plain(Path::new(&shipment.name)).unwrap_or_default();
        let file_name = shipment.source.file_name().to_string_lossy();
        if shipment.is_archive
            && !found.is_dir
            && archive::unpack(source, &file_name, &unpacked).context(action)?
        {
            self.add(name, Content::LinkTo(unpacked));
            return Ok(());
        }
        self.add_tree(source, name).context(action)
    }

    fn add_tree(&mut self, source: &Path, name: PathBuf) -> io::Result<()> {
        let found = fs::metadata(source)?;
        if found.is_dir() {
            self.add(name.clone(), Content::Folder);
            for entry in fs::read_dir(source)? {
                let entry = entry?;
                // A job may ship a folder that holds its own scratch space, or an editor's dangling link.
                if entry.path().exists()
                    && entry.path() != self.scratch.path()
                    && !is_staging(&entry.file_name())
                {
                    self.add_tree(&entry.path(), name.join(entry.file_name()))?;
                }
            }
        } else if found.is_file() {
            self.add(name, Content::CopyOf(source.into()));
        }
        Ok(())
    }

    /// Lets a command's word that names a file from the job's folder name it from the private one too.
    fn add_named_file(&mut self, word: &Path, settings: &Settings) {
        let Some(name) = plain(word) else { return };
        let original = settings.paths.dir.join(&name);
        let is_taken = |path: &Path| {
            self.contents.get(path).is_some_and(|content| path == name || !matches!(content, Content::Folder))
        };
        if !original.is_file() || name.ancestors().any(is_taken) {
            return;
        }
        let shipped =
            settings.shipments.iter().find(|shipment| shipment.source.as_local() == Some(&original));
        let content = match shipped {
            Some(shipment) => Content::LinkTo(
                name.components().skip(1).map(|_| "..").collect::<PathBuf>().join(&shipment.name),
            ),
            None if is_program(&original) => Content::LinkTo(original),
            // Through a link, a stage's scratch file would overwrite the user's file of that name.
            None => Content::CopyOf(original),
        };
        self.add(name, content);
    }

    fn add(&mut self, name: PathBuf, content: Content) {
        for parent in name.ancestors().skip(1).filter(|parent| *parent != Path::new("")) {
            self.contents.entry(parent.into()).or_insert(Content::Folder);
        }
        self.contents.insert(name, content);
    }

    /// Gives a run bit to a program inside an archive. The user's own files are left alone.
    pub fn make_runnable(&self, path: &Path) {
        if let (Ok(real), Ok(scratch)) = (path.canonicalize(), self.scratch.path().canonicalize())
            && real.starts_with(scratch)
            && real.is_file()
        {
            let _ = fs::set_permissions(real, PermissionsExt::from_mode(0o755));
        }
    }

    pub fn lease(&self) -> Result<Lease<'_>> {
        let idle = lock(&self.idle).pop();
        let mut folder = idle.unwrap_or_else(|| Folder {
            path: self.scratch.path().join(format!("work-{}", self.made.fetch_add(1, Ordering::Relaxed))),
            ..Folder::default()
        });
        self.restore(&mut folder)
            .context(|| format!("cannot copy the shipped files to {}", folder.path.display()))?;
        Ok(Lease { folder, pool: self })
    }

    fn restore(&self, folder: &mut Folder) -> io::Result<()> {
        fs::create_dir_all(&folder.path)?;
        // The last stage may have made it read-only.
        fs::set_permissions(&folder.path, PermissionsExt::from_mode(0o755))?;
        let mut intact = HashMap::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(inner) = pending.pop() {
            for entry in fs::read_dir(folder.path.join(&inner))? {
                let entry = entry?;
                let (name, found) = (inner.join(entry.file_name()), entry.metadata()?);
                if folder.stamps.get(&name) != Some(&stamp(&found)) {
                    remove_all(&entry.path())?;
                    continue;
                }
                pending.extend(found.is_dir().then(|| name.clone()));
                intact.insert(name, stamp(&found));
            }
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
    fs::copy(source, to)
        .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", source.display())))?;
    fs::set_permissions(to, PermissionsExt::from_mode(0o755))?;
    // With the original's time, even a write in this very clock tick changes the stamp.
    File::open(to)?.set_modified(fs::metadata(source)?.modified()?)
}

/// A program must stay where it is, since it finds its modules and libraries beside its real path.
/// So must a file that cannot be read, and so cannot be copied.
fn is_program(path: &Path) -> bool {
    is_executable(path)
        || path.extension().is_some_and(|extension| SCRIPTS.iter().any(|known| extension == *known))
        || first_line(path).is_none_or(|line| line.starts_with("#!"))
}

fn is_staging(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b".") && name.to_string_lossy().contains(".streamrun-")
}

/// A relative path without `.`, if it stays below where it starts.
fn plain(path: &Path) -> Option<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect()
}
