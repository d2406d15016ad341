//! One path, in the root, on this machine or on a store, and the calls that reach it without leaving the root.
//!
//! No listing shows a folder in which a command or a job is preparing its files, even if its owner is dead.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, OpenOptions, Permissions};
use nix::errno::Errno;

use super::file_status::{FileKind, FileStatus};
use super::path_error::{PathError, PathResult};
use crate::format::source::Source;
use crate::storage::remote::{RemoteEntry, Store};
use crate::storage::{Location, Scheme, Stamp, Stores, is_staging};

#[derive(Clone)]
enum Reach {
    Local,
    /// Below this folder, which has this path of its own, and never out of it.
    Confined(Arc<(Dir, PathBuf)>),
    /// On the store of this scheme and authority.
    Stored(Arc<Stores>, String),
}

#[derive(Clone)]
pub struct FsPath {
    reach: Reach,
    path: PathBuf,
    /// The file system that the user named.
    pub scheme: Scheme,
    /// The user's spelling.
    pub shown: Vec<u8>,
}

/// A place that exists.
pub struct Item {
    pub place: FsPath,
    /// For a link, that of its target if it can be reached.
    pub status: FileStatus,
    pub is_link: bool,
}

impl FsPath {
    pub fn local(path: PathBuf, shown: Vec<u8>) -> Self {
        Self { reach: Reach::Local, path, scheme: Scheme::File, shown }
    }

    pub fn confined(root: Arc<(Dir, PathBuf)>, path: PathBuf, shown: Vec<u8>) -> Self {
        Self { reach: Reach::Confined(root), path, scheme: Scheme::Hdfs, shown }
    }

    pub fn stored(stores: Arc<Stores>, root: String, path: PathBuf, shown: Vec<u8>) -> Self {
        Self { reach: Reach::Stored(stores, root), path, scheme: Scheme::S3, shown }
    }

    /// The same to the user, but kept at the local `path`.
    pub fn diverted_to(self, path: PathBuf) -> Self {
        Self { reach: Reach::Local, path, ..self }
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.reach, Reach::Stored(..))
    }

    /// In the root, it is relative to the root.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn location(&self) -> Location {
        match &self.reach {
            Reach::Local => Location::local(std::path::absolute(&self.path).unwrap_or(self.path.clone())),
            Reach::Confined(root) => Location::local(root.1.join(&self.path)),
            Reach::Stored(_, root) => {
                Location::Remote { root: root.clone(), path: "/".into() }.join(&self.path)
            }
        }
    }

    /// Empty for `/`.
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    pub fn child(&self, name: &OsStr) -> Self {
        let shown = match self.shown.as_slice() {
            b"." => name.as_bytes().to_vec(),
            folder @ [.., b'/'] => [folder, name.as_bytes()].concat(),
            folder => [folder, b"/", name.as_bytes()].concat(),
        };
        Self { reach: self.reach.clone(), path: self.path.join(name), scheme: self.scheme, shown }
    }

    /// The folder that holds this place, under this place's spelling. `/` has none.
    pub fn parent(&self) -> PathResult<Self> {
        let parent = self.path.file_name().and(self.path.parent());
        let parent = parent.ok_or_else(|| self.error(Errno::EPERM))?;
        let path = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
        Ok(Self { path: path.to_owned(), ..self.clone() })
    }

    pub fn error(&self, cause: impl Into<io::Error>) -> PathError {
        PathError::new(&self.shown, cause)
    }

    pub fn refusal(&self, reason: &str) -> PathError {
        PathError::refusal(&self.shown, reason)
    }

    fn on_disk<'a, T>(
        &'a self,
        confined: impl FnOnce(&Dir, &'a Path) -> io::Result<T>,
        local: impl FnOnce(&'a Path) -> io::Result<T>,
    ) -> PathResult<T> {
        match &self.reach {
            Reach::Confined(root) => confined(&root.0, &self.path),
            Reach::Local => local(&self.path),
            Reach::Stored(..) => return Err(self.refusal("Not supported on this file system")),
        }
        .map_err(|error| match (error.kind(), error.raw_os_error()) {
            // cap-std's one error that does not come from the system.
            (ErrorKind::PermissionDenied, None) => self.refusal("A link leads out of HDFS"),
            _ => self.error(error),
        })
    }

    /// Calls `ask` with this place's store and its path there. No failure of a store means "missing".
    pub fn on_store<T>(&self, ask: impl FnOnce(&dyn Store, &str) -> io::Result<T>) -> PathResult<T> {
        let (Reach::Stored(stores, root), Some(path)) = (&self.reach, self.path.to_str()) else {
            return Err(self.refusal("A store's names must be UTF-8"));
        };
        stores
            .remote(root)
            .and_then(|store| ask(&*store, path))
            .map_err(|error| self.refusal(&error.to_string()))
    }

    /// Follows links.
    pub fn status(&self) -> PathResult<FileStatus> {
        if self.is_stored() {
            return Ok(self.item()?.status);
        }
        let local = |path| fs::metadata(path).map(Metadata::from_just_metadata);
        Ok(FileStatus::local(&self.on_disk(Dir::metadata, local)?))
    }

    pub fn item(&self) -> PathResult<Item> {
        if self.is_stored() {
            let entry = self.on_store(|store, path| store.stat(path))?;
            return Ok(Item::stored(self.clone(), entry.ok_or_else(|| self.error(Errno::ENOENT))?));
        }
        let local = |path| fs::symlink_metadata(path).map(Metadata::from_just_metadata);
        Item::local(self.clone(), &self.on_disk(Dir::symlink_metadata, local)?)
    }

    /// The item, or none if it is missing.
    pub fn find(&self) -> PathResult<Option<Item>> {
        match self.item() {
            Err(error) if error.is_missing() => Ok(None),
            item => item.map(Some),
        }
    }

    /// The same place, by a path that has no links.
    pub fn resolved(&self) -> PathResult<Self> {
        Ok(Self { path: self.on_disk(Dir::canonicalize, fs::canonicalize)?, ..self.clone() })
    }

    /// The path on this machine, with no links before its last name.
    pub fn real_path(&self) -> PathResult<PathBuf> {
        Ok(self.parent()?.resolved()?.location().path().join(self.name()))
    }

    pub fn open(&self) -> PathResult<File> {
        self.on_disk(|root, path| Ok(root.open(path)?.into_std()), File::open)
    }

    /// Makes the file if it is missing.
    pub fn open_to_append(&self) -> PathResult<File> {
        self.on_disk(
            |root, path| Ok(root.open_with(path, OpenOptions::new().append(true).create(true))?.into_std()),
            |path| File::options().append(true).create(true).open(path),
        )
    }

    pub fn set_mode(&self, mode: u32) -> PathResult<()> {
        let permissions: fs::Permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
        self.on_disk(
            |root, path| root.set_permissions(path, Permissions::from_std(permissions.clone())),
            |path| fs::set_permissions(path, permissions.clone()),
        )
    }

    /// Makes this folder and its missing parents.
    pub fn create_folders(&self) -> PathResult<()> {
        if self.is_stored() {
            return self.on_store(|store, path| store.make_folder(path));
        }
        self.on_disk(Dir::create_dir_all, fs::create_dir_all)
    }

    /// Makes the folders that a file here needs, which on a store are none.
    pub fn create_parents(&self) -> PathResult<()> {
        if self.is_stored() { Ok(()) } else { self.parent()?.create_folders() }
    }

    /// The bytes that the file system holds in all, and those that are free. A store has no end, as in Hadoop.
    pub fn disk_space(&self) -> PathResult<(u64, u64)> {
        if self.is_stored() {
            return Ok((i64::MAX as u64, i64::MAX as u64));
        }
        let disk =
            rustix::fs::statvfs(self.resolved()?.location().path()).map_err(|error| self.error(error))?;
        Ok((disk.f_blocks.saturating_mul(disk.f_frsize), disk.f_bavail.saturating_mul(disk.f_frsize)))
    }

    /// The names in this folder, in no order.
    pub fn names(&self) -> PathResult<Vec<Vec<u8>>> {
        if self.is_stored() {
            return Ok(self.children()?.iter().map(|child| child.place.name().as_bytes().into()).collect());
        }
        self.entries()?.map(|entry| Ok(entry?.file_name().into_vec())).collect()
    }

    /// The items in this folder, in name order.
    pub fn children(&self) -> PathResult<Vec<Item>> {
        let mut children = Vec::new();
        if self.is_stored() {
            let entries = self.on_store(|store, path| store.list(path))?.into_iter();
            children.extend(entries.map(|entry| Item::stored(self.child(entry.name.as_ref()), entry)));
        } else {
            for entry in self.entries()? {
                let entry = entry?;
                let child = self.child(&entry.file_name());
                match entry.metadata() {
                    Ok(metadata) => children.push(Item::local(child, &metadata)?),
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(child.error(error)),
                }
            }
        }
        children.sort_by_cached_key(|child| child.place.name().to_owned());
        Ok(children)
    }

    fn entries(&self) -> PathResult<impl Iterator<Item = PathResult<cap_std::fs::DirEntry>>> {
        let folder = self.on_disk(Dir::open_dir, |path| Dir::open_ambient_dir(path, ambient_authority()))?;
        let entries = folder.entries().map_err(|error| self.error(error))?;
        let shown = entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| is_staging(&entry.file_name())));
        Ok(shown.map(|entry| entry.map_err(|error| self.error(error))))
    }
}

impl Item {
    fn local(place: FsPath, own: &Metadata) -> PathResult<Self> {
        let is_link = own.is_symlink();
        let status = match is_link.then(|| place.status()) {
            Some(Ok(of_target)) => of_target,
            Some(Err(error)) if error.is_the_machines() => return Err(error),
            _ => FileStatus::local(own),
        };
        Ok(Self { place, status, is_link })
    }

    fn stored(place: FsPath, entry: RemoteEntry) -> Self {
        Self { status: FileStatus::stored(&place.location(), entry), place, is_link: false }
    }

    pub fn is_dir(&self) -> bool {
        self.status.kind == FileKind::Folder
    }

    pub fn is_file(&self) -> bool {
        self.status.kind == FileKind::File
    }

    pub fn size(&self) -> u64 {
        self.status.size
    }

    pub fn open(&self) -> PathResult<Box<dyn Source + Send>> {
        let place = &self.place;
        match &place.reach {
            _ if self.is_dir() => Err(place.error(Errno::EISDIR)),
            Reach::Stored(stores, _) => {
                let stamp = Stamp::Remote { length: self.size(), version: self.status.version.clone() };
                stores.source(&place.location(), &stamp).map_err(|error| place.error(error))
            }
            _ => Ok(Box::new(place.open()?)),
        }
    }

    /// Shows `visit` this item and all below it, parents first and in name order, and each folder that cannot
    /// be listed. Only a folder for which it answers true is entered.
    pub fn walk<E>(&self, visit: &mut impl FnMut(PathResult<&Item>) -> Result<bool, E>) -> Result<(), E> {
        if !visit(Ok(self))? || !self.is_dir() {
            return Ok(());
        }
        match self.place.children() {
            Ok(children) => children.iter().try_for_each(|child| child.walk(visit)),
            Err(error) => visit(Err(error)).map(drop),
        }
    }
}
