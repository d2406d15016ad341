//! Paths and URLs as users write them.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::address::{Address, Scheme};
use crate::messages::error::{Error, Result};

/// No system opens a longer path, so there is no use in looking one up.
pub const LONGEST_PATH: usize = 4096;
const DEFAULT_HDFS_PORT: &str = ":8020";

/// An absolute place. Local paths sort by their bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Location {
    Local(OsString),
    /// `root` is a scheme and an authority, such as `s3://bucket`. `path` starts with `/`.
    Remote {
        root: String,
        path: String,
    },
}

impl Location {
    pub fn local(path: impl AsRef<Path>) -> Self {
        Self::Local(path.as_ref().components().collect::<PathBuf>().into())
    }

    pub fn as_local(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(Path::new(path)),
            Self::Remote { .. } => None,
        }
    }

    /// The path within its store.
    pub fn path(&self) -> &Path {
        match self {
            Self::Local(path) => Path::new(path),
            Self::Remote { path, .. } => Path::new(path),
        }
    }

    pub fn file_name(&self) -> &OsStr {
        self.path().file_name().unwrap_or_default()
    }

    /// `path` in the same store, taken from here if it is relative. On a remote store, as in Hadoop, `..` is
    /// resolved by the text alone.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        let joined = self.path().join(path);
        match self {
            Self::Local(_) => Self::local(joined),
            Self::Remote { root, .. } => {
                Self::Remote { root: root.clone(), path: resolve(&joined, false).to_string_lossy().into() }
            }
        }
    }

    /// The form in which locations are compared. The location need not exist yet.
    pub fn canonical(&self) -> CanonicalLocation {
        let store = match self {
            Self::Local(_) => String::new(),
            Self::Remote { root, .. } => {
                let root = root.to_ascii_lowercase().replacen("s3a:", "s3:", 1).replacen("s3n:", "s3:", 1);
                root.strip_suffix(DEFAULT_HDFS_PORT).unwrap_or(&root).into()
            }
        };
        CanonicalLocation { path: resolve(self.path(), store.is_empty()), store }
    }

    /// Whether this is `other` or lies in it, however either is spelt or linked.
    pub fn is_within(&self, other: &Self) -> bool {
        self.canonical().way_from(&other.canonical()).is_some()
    }

    /// As Hadoop shows it to a stage.
    pub fn uri(&self) -> OsString {
        let mut uri = OsString::from(match self {
            Self::Local(_) => "file:",
            Self::Remote { root, .. } => root,
        });
        uri.push(self.path());
        uri
    }
}

/// A location with one spelling: a store, and a path with no links. What a folder holds sorts right after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CanonicalLocation {
    store: String,
    pub path: PathBuf,
}

impl CanonicalLocation {
    /// The path from `folder` to here, if this is that folder or lies in it.
    pub fn way_from(&self, folder: &Self) -> Option<&Path> {
        self.path.strip_prefix(&folder.path).ok().filter(|_| self.store == folder.store)
    }
}

/// `path` without `.` and `..`, and without links if it `is_local`.
fn resolve(path: &Path, is_local: bool) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            _ => real.push(part),
        }
        if is_local && real.as_os_str().len() <= LONGEST_PATH && real.is_symlink() {
            // A link may lead to an output that is yet to be made.
            let dangling = |_| real.read_link().map(|target| resolve(&real.with_file_name(target), false));
            real = real.canonicalize().or_else(dangling).unwrap_or(real);
        }
    }
    real
}

/// The normal form of a local path.
pub fn real_path(path: impl AsRef<Path>) -> PathBuf {
    Location::local(std::path::absolute(&path).unwrap_or_default()).canonical().path
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(out),
            Self::Remote { root, path } => write!(out, "{root}{path}"),
        }
    }
}

/// Says where a path that the user wrote leads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Paths {
    /// Where relative local paths start.
    #[serde(with = "super::raw_path")]
    pub dir: PathBuf,
    /// Where paths with no scheme start.
    default: Location,
}

impl Paths {
    pub fn new(dir: PathBuf, default_file_system: &str) -> Result<Self> {
        let mut paths = Self { default: Location::local(&dir), dir };
        if let remote @ Location::Remote { .. } = paths.locate(default_file_system.as_bytes())? {
            paths.default = remote.join("/user").join(crate::sys::user_name());
        }
        Ok(paths)
    }

    /// The same, except that a path with no scheme is local.
    pub fn local_only(&self) -> Self {
        Self { dir: self.dir.clone(), default: Location::local(&self.dir) }
    }

    /// The same, except that relative local paths start at `dir`.
    pub fn starting_at(&self, dir: PathBuf) -> Self {
        let default =
            if self.default.as_local().is_some() { Location::local(&dir) } else { self.default.clone() };
        Self { dir, default }
    }

    pub fn locate(&self, text: &[u8]) -> Result<Location> {
        let (base, path) = self.split(text)?;
        Ok(base.join(OsStr::from_bytes(path)))
    }

    /// Cuts `text` into the place that its scheme stands for, and the path from there, which may be a glob.
    pub fn split<'a>(&self, text: &'a [u8]) -> Result<(Location, &'a [u8])> {
        if text.is_empty() {
            return Err(Error::refused("a path is empty"));
        }
        let address = Address::parse(text, Scheme::File);
        let prefix = String::from_utf8_lossy(address.prefix);
        // With no slash, `hdfs:a` is a file's name.
        if prefix.is_empty() || (prefix.eq_ignore_ascii_case("hdfs:") && !address.path.starts_with(b"/")) {
            return Ok((self.default.clone(), text));
        }
        let (name, authority) = prefix.split_once("://").unwrap_or((prefix.trim_end_matches(':'), ""));
        let name = name.to_lowercase();
        let refusal = |cause| Error::refused(format!("{}: {cause}", String::from_utf8_lossy(text)));
        let root = match (address.scheme, &self.default) {
            (Scheme::File, _) => return Ok((Location::local(&self.dir), address.path)),
            _ if authority.contains('@') => {
                let cause = "URL must not hold credentials; set them in the environment";
                return Err(Error::refused(format!("a {name}:// {cause}")));
            }
            (Scheme::Hdfs, Location::Remote { root, .. })
                if authority.is_empty() && root.starts_with("hdfs:") =>
            {
                root.clone()
            }
            (Scheme::Hdfs | Scheme::S3, _) => format!("{name}://{authority}"),
            _ if name == "file" => return Err(refusal("a local URL has three slashes, as in file:///data")),
            _ => return Err(refusal("the supported schemes are file, s3, s3a, s3n and hdfs")),
        };
        Ok((Location::Remote { root, path: "/".into() }, address.path))
    }

    /// A location as short as the user would write it.
    pub fn show(&self, location: &Location) -> String {
        match location.as_local().and_then(|path| path.strip_prefix(&self.dir).ok()) {
            Some(inside) if inside != Path::new("") && self.dir != Path::new("/") => {
                inside.display().to_string()
            }
            _ => location.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(default: &str, text: &str) -> Result<String> {
        Ok(Paths::new("/home/x".into(), default)?.locate(text.as_bytes())?.to_string())
    }

    #[test]
    fn schemes_and_defaults_decide_the_store() {
        for (default, text, expected) in [
            ("file:///", "./a/", "/home/x/a"),
            ("local", "a:b", "/home/x/a:b"),
            ("file:///", "file:/a", "/a"),
            ("file:///", "s3a://bucket/a/b", "s3a://bucket/a/b"),
            ("hdfs://nn:1", "/a", "hdfs://nn:1/a"),
            ("hdfs://nn:1", "hdfs:///a", "hdfs://nn:1/a"),
            ("hdfs://nn:1", "file:///a", "/a"),
        ] {
            assert_eq!(locate(default, text).unwrap(), expected);
        }
    }

    #[test]
    fn a_secret_in_a_url_is_not_repeated() {
        assert!(!locate("file:///", "s3://id:hush@bucket/a").unwrap_err().to_string().contains("hush"));
    }
}
