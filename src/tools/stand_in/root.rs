//! The local folder that stands for HDFS.

use std::env;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::path_error::{PathError, PathResult};
use super::place::FsPath;
use super::spelling;
use crate::job::HDFS_ROOT_VARIABLE as VARIABLE;
use crate::storage::Address;
use crate::storage::user_folder;

pub struct Root {
    dir: Arc<(Dir, PathBuf)>,
    /// Where relative paths start, below the root.
    home: PathBuf,
}

impl Root {
    /// Opens this user's root. It and the home folder in it are made if they are missing.
    pub fn open() -> io::Result<Self> {
        let path = configured_path()?;
        Self::open_at(&path, &crate::sys::user_name()).map_err(|error| {
            let message = format!("cannot keep HDFS in {}: {error}; set {VARIABLE}", path.display());
            io::Error::new(error.kind(), message)
        })
    }

    pub(super) fn open_at(path: &Path, user: &str) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let path = path.canonicalize()?;
        if path.parent().is_none() {
            return Err(io::Error::other("it would hold the whole machine"));
        }
        let dir = Dir::open_ambient_dir(&path, ambient_authority())?;
        let home = Path::new("user").join(Path::new(user).file_name().unwrap_or_default());
        // Whatever is in the home folder's way is reported when it is used, and can still be removed.
        let _ = dir.create_dir_all(&home);
        Ok(Self { dir: Arc::new((dir, path)), home })
    }

    /// The folder itself: absolute, and with no links in it.
    pub fn path(&self) -> &Path {
        &self.dir.1
    }

    /// What the HDFS `address` names, taken literally.
    pub(super) fn place(&self, address: Address<'_>) -> PathResult<FsPath> {
        let (path, shown) = spelling::tidy(address)?;
        match self.below(&path) {
            Some(path) => Ok(FsPath::confined(Arc::clone(&self.dir), path, shown)),
            None => Err(PathError::refusal(&shown, "Invalid path name: it leads above /")),
        }
    }

    /// Resolves `..` by name alone, as HDFS does.
    fn below(&self, path: &Path) -> Option<PathBuf> {
        let mut below = if path.is_absolute() { PathBuf::new() } else { self.home.clone() };
        for component in path.components() {
            match component {
                Component::Normal(name) => below.push(name),
                Component::ParentDir if !below.pop() => return None,
                _ => {}
            }
        }
        Some(if below.as_os_str().is_empty() { ".".into() } else { below })
    }
}

fn configured_path() -> io::Result<PathBuf> {
    if let Some(path) = env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        if path.is_relative() {
            let message = format!("{VARIABLE} must be an absolute path, not {}", path.display());
            return Err(io::Error::other(message));
        }
        return Ok(path);
    }
    user_folder("XDG_DATA_HOME", ".local/share")
        .map(|folder| folder.join("hdfs"))
        .ok_or_else(|| io::Error::other(format!("there is no home folder; set {VARIABLE}")))
}
