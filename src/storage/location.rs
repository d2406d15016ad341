//! Paths and URLs as users write them.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::messages::error::{Error, Result};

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

    /// `path` in the same store, taken from here if it is relative.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        let joined = Self::local(self.path().join(path));
        match self {
            Self::Local(_) => joined,
            Self::Remote { root, .. } => {
                Self::Remote { root: root.clone(), path: joined.path().to_string_lossy().into() }
            }
        }
    }

    /// Whether this is `other` or lies in it, going by the spelling alone.
    pub fn is_within(&self, other: &Self) -> bool {
        let store = |location: &Self| match location {
            Self::Local(_) => None,
            Self::Remote { root, .. } => Some(root.replacen("s3a:", "s3:", 1)),
        };
        store(self) == store(other) && self.path().starts_with(other.path())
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

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(out),
            Self::Remote { root, path } => write!(out, "{root}{path}"),
        }
    }
}

/// Says where a path that the user wrote leads.
#[derive(Clone, Debug)]
pub struct Paths {
    /// Where relative local paths start.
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

    pub fn locate(&self, text: &[u8]) -> Result<Location> {
        let (base, path) = self.split(text)?;
        Ok(base.join(OsStr::from_bytes(path)))
    }

    /// Cuts `text` into the place that its scheme stands for, and the path from there, which may be a glob.
    pub fn split<'a>(&self, text: &'a [u8]) -> Result<(Location, &'a [u8])> {
        let shown = || String::from_utf8_lossy(text);
        if text.is_empty() {
            return Err(Error::refused("a path is empty"));
        }
        let scheme_length = text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let (scheme, rest) = text.split_at(scheme_length);
        let scheme = String::from_utf8_lossy(scheme).to_lowercase();
        let (authority, path) = match rest {
            [b':', b'/', b'/', rest @ ..] => rest.split_at(memchr::memchr(b'/', rest).unwrap_or(rest.len())),
            [b':', path @ ..] if scheme == "file" || (scheme == "hdfs" && path.starts_with(b"/")) => {
                (&[][..], path)
            }
            _ => return Ok((self.default.clone(), text)),
        };
        let remote = |root| Location::Remote { root, path: "/".into() };
        let base = match (scheme.as_str(), authority, &self.default) {
            ("file", b"" | b"localhost", _) => Location::local(&self.dir),
            ("file", ..) => {
                return Err(Error::refused(format!(
                    "{}: a local URL has three slashes, as in file:///data",
                    shown()
                )));
            }
            _ if authority.contains(&b'@') => {
                return Err(Error::refused(format!(
                    "a {scheme}:// URL must not hold credentials; set them in the environment"
                )));
            }
            ("hdfs", b"", Location::Remote { root, .. }) if root.starts_with("hdfs:") => remote(root.clone()),
            ("s3" | "s3a" | "hdfs", ..) => {
                remote(format!("{scheme}://{}", String::from_utf8_lossy(authority)))
            }
            _ => {
                return Err(Error::refused(format!(
                    "{}: the supported schemes are file, s3, s3a and hdfs",
                    shown()
                )));
            }
        };
        Ok((base, path))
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
