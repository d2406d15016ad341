//! One path, inside the root or local, and the calls that reach it without leaving the root.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, Permissions};
use nix::errno::Errno;

pub type PathResult<T> = Result<T, PathError>;

/// A failure at one path, which prints as Hadoop's do.
#[derive(Debug)]
pub struct PathError {
    shown: String,
    cause: io::Error,
}

impl PathError {
    pub fn new(shown: &[u8], cause: impl Into<io::Error>) -> Self {
        Self { shown: String::from_utf8_lossy(shown).into_owned(), cause: cause.into() }
    }

    pub fn refusal(shown: &[u8], reason: &str) -> Self {
        Self::new(shown, io::Error::other(reason))
    }

    pub fn is_missing(&self) -> bool {
        matches!(self.cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    }

    pub fn into_cause(self) -> io::Error {
        self.cause
    }
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}': ", self.shown)?;
        match self.cause.raw_os_error().map(Errno::from_raw) {
            Some(Errno::ENOTDIR) => f.write_str("Is not a directory"),
            Some(Errno::ENOTEMPTY) => f.write_str("Directory is not empty"),
            Some(errno) => f.write_str(errno.desc()),
            None if self.cause.kind() == ErrorKind::AlreadyExists => f.write_str("File exists"),
            None => self.cause.fmt(f),
        }
    }
}

impl From<PathError> for io::Error {
    fn from(error: PathError) -> Self {
        Self::new(error.cause.kind(), error.to_string())
    }
}

#[derive(Clone)]
pub struct ConfinedPath {
    /// The folder that `path` starts from and cannot leave, with its own path. A local path has none.
    root: Option<Arc<(Dir, PathBuf)>>,
    path: PathBuf,
    /// The user's spelling.
    pub shown: Vec<u8>,
}

/// A place that exists.
pub struct Item {
    pub place: ConfinedPath,
    /// For a link, that of its target if it can be reached.
    pub metadata: Metadata,
    pub is_link: bool,
}

/// What is the same for all the names of one file.
pub type FileId = (u64, u64);

pub fn identity(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

impl ConfinedPath {
    pub fn local(path: PathBuf, shown: Vec<u8>) -> Self {
        Self { root: None, path, shown }
    }

    pub fn confined(root: Arc<(Dir, PathBuf)>, path: PathBuf, shown: Vec<u8>) -> Self {
        Self { root: Some(root), path, shown }
    }

    pub fn is_local(&self) -> bool {
        self.root.is_none()
    }

    /// Relative to the root, unless it is local.
    pub fn path(&self) -> &Path {
        &self.path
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
        Self { root: self.root.clone(), path: self.path.join(name), shown }
    }

    pub fn error(&self, cause: impl Into<io::Error>) -> PathError {
        PathError::new(&self.shown, cause)
    }

    pub fn refusal(&self, reason: &str) -> PathError {
        PathError::refusal(&self.shown, reason)
    }

    fn call<'a, T>(
        &'a self,
        confined: impl FnOnce(&Dir, &'a Path) -> io::Result<T>,
        local: impl FnOnce(&'a Path) -> io::Result<T>,
    ) -> PathResult<T> {
        match &self.root {
            Some(root) => confined(&root.0, &self.path),
            None => local(&self.path),
        }
        .map_err(|error| match (error.kind(), error.raw_os_error()) {
            // cap-std's one error that does not come from the system.
            (ErrorKind::PermissionDenied, None) => self.refusal("A link leads out of HDFS"),
            _ => self.error(error),
        })
    }

    /// Follows links.
    pub fn metadata(&self) -> PathResult<Metadata> {
        self.call(Dir::metadata, |path| fs::metadata(path).map(Metadata::from_just_metadata))
    }

    pub fn item(&self) -> PathResult<Item> {
        let local = |path| fs::symlink_metadata(path).map(Metadata::from_just_metadata);
        Ok(Item::new(self.clone(), self.call(Dir::symlink_metadata, local)?))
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
        Ok(Self { path: self.call(Dir::canonicalize, fs::canonicalize)?, ..self.clone() })
    }

    /// The path on this machine, with no links before its last name.
    pub fn real_path(&self) -> PathResult<PathBuf> {
        let root = self.root.as_ref().map_or(Path::new(""), |root| &root.1);
        Ok(root.join(self.parent()?.resolved()?.path).join(self.name()))
    }

    pub fn open(&self) -> PathResult<File> {
        self.call(|root, path| Ok(root.open(path)?.into_std()), File::open)
    }

    /// Makes the file if it is missing.
    pub fn open_to_append(&self) -> PathResult<File> {
        self.call(
            |root, path| Ok(root.open_with(path, OpenOptions::new().append(true).create(true))?.into_std()),
            |path| File::options().append(true).create(true).open(path),
        )
    }

    pub fn set_mode(&self, mode: u32) -> PathResult<()> {
        let permissions: fs::Permissions = std::os::unix::fs::PermissionsExt::from_mode(mode);
        self.call(
            |root, path| root.set_permissions(path, Permissions::from_std(permissions.clone())),
            |path| fs::set_permissions(path, permissions.clone()),
        )
    }

    pub fn create_folders(&self) -> PathResult<()> {
        self.call(Dir::create_dir_all, fs::create_dir_all)
    }

    /// The folder that holds this place, under this place's spelling. `/` has none.
    pub fn parent(&self) -> PathResult<Self> {
        let parent = self.path.file_name().and(self.path.parent());
        let parent = parent.ok_or_else(|| self.error(Errno::EPERM))?;
        let path = if parent.as_os_str().is_empty() { Path::new(".") } else { parent };
        Ok(Self { root: self.root.clone(), path: path.to_owned(), shown: self.shown.clone() })
    }

    pub fn open_folder(&self) -> PathResult<Dir> {
        self.call(Dir::open_dir, |path| Dir::open_ambient_dir(path, ambient_authority()))
    }

    /// The names in this folder, in no order.
    pub fn names(&self) -> PathResult<Vec<Vec<u8>>> {
        let entries = self.open_folder()?.entries().map_err(|error| self.error(error))?;
        entries.map(|entry| Ok(entry.map_err(|error| self.error(error))?.file_name().into_vec())).collect()
    }

    /// The items in this folder, in name order.
    pub fn children(&self) -> PathResult<Vec<Item>> {
        let mut children = Vec::new();
        for entry in self.open_folder()?.entries().map_err(|error| self.error(error))? {
            let entry = entry.map_err(|error| self.error(error))?;
            let child = self.child(&entry.file_name());
            match entry.metadata() {
                Ok(metadata) => children.push(Item::new(child, metadata)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(child.error(error)),
            }
        }
        children.sort_by_cached_key(|child| child.place.name().to_owned());
        Ok(children)
    }
}

impl Item {
    fn new(place: ConfinedPath, own: Metadata) -> Self {
        let is_link = own.is_symlink();
        let metadata = if is_link { place.metadata().unwrap_or(own) } else { own };
        Self { place, metadata, is_link }
    }

    pub fn is_dir(&self) -> bool {
        self.metadata.is_dir()
    }

    /// A folder's is 0, as on HDFS.
    pub fn size(&self) -> u64 {
        if self.metadata.is_file() { self.metadata.len() } else { 0 }
    }

    pub fn identity(&self) -> FileId {
        identity(&self.metadata)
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

    /// Removes a file, a link (not its target), or a folder with all that it holds.
    pub fn remove(&self) -> PathResult<()> {
        let (parent, name) = (self.place.parent()?.open_folder()?, self.place.name());
        if self.is_dir() && !self.is_link { parent.remove_dir_all(name) } else { parent.remove_file(name) }
            .map_err(|error| self.place.error(error))
    }
}
