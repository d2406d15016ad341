//! S3 and HDFS, behind one blocking interface.

mod checked;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod properties;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod reader;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod runtime;
#[cfg(feature = "s3")]
mod s3;

use std::io::{self, ErrorKind, Read};
use std::net::Ipv6Addr;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use checked::Checked;

/// The empty file that says an output is whole.
const SUCCESS: &str = "_SUCCESS";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The last component of the path.
    pub name: String,
    pub is_dir: bool,
    pub length: u64,
    /// Changes when the content does: an ETag or a modification time.
    pub version: String,
}

/// One bucket or name service. Paths start with `/`, and are plain text, not percent-encoded.
/// Errors name the URL.
pub trait Store: Send + Sync {
    fn stat(&self, path: &str) -> io::Result<Option<Entry>>;

    /// What a folder holds directly, in any order; nothing for a file or a missing path.
    fn list(&self, path: &str) -> io::Result<Vec<Entry>>;

    /// Reads from `wanted.start` to the end of the file. `wanted.end` only says how far to read ahead.
    /// A start past the end is an error, and so is a file that is no longer as it was `listed`.
    fn open_listed(&self, path: &str, listed: &Entry, wanted: Range<u64>)
    -> io::Result<Box<dyn Read + Send>>;

    /// Starts an output folder. One that exists is refused with `AlreadyExists`, unless `overwrite`.
    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>>;
}

/// An output that readers cannot see yet. Dropping it removes all that it wrote.
pub trait Upload: Send + Sync {
    /// Copies a local file to `name`, a relative path in the output. Many threads call this at once.
    /// Adding a name again replaces it. After a failure, `commit` is refused until that has worked.
    fn add(&self, name: &str, file: &Path) -> io::Result<()>;

    /// Publishes the files, with `_SUCCESS` last if `marker`, in place of any old output.
    fn commit(self: Box<Self>, marker: bool) -> io::Result<()>;
}

/// The store at `root`, such as `s3://bucket`, `s3a://bucket`, `hdfs://host:8020` or `hdfs://`.
/// `properties` are the job's, for `fs.s3a.*`, `dfs.*` and the like. The caller keeps the result for reuse.
pub fn connect(root: &str, properties: &[(String, String)]) -> io::Result<Arc<dyn Store>> {
    let (scheme, authority) = root.split_once("://").unwrap_or_default();
    let authority = authority.trim_end_matches('/');
    // The text is not repeated, since what is not a name may be a password.
    if !is_plain_authority(scheme, authority) {
        return Err(invalid(format!(
            "{scheme}:// must be followed by the name of a bucket or host, with no login or password"
        )));
    }
    let root = format!("{scheme}://{authority}");
    match open_store(scheme, authority, properties) {
        Ok(store) => Ok(Arc::new(Checked::new(root, store))),
        Err(error) => Err(at(&root, error)),
    }
}

fn is_plain_authority(scheme: &str, authority: &str) -> bool {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if scheme == "hdfs" && port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    let ipv6 = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    ipv6.is_some_and(|address| address.parse::<Ipv6Addr>().is_ok())
        || host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

#[cfg_attr(not(any(feature = "s3", feature = "hdfs")), expect(unused_variables))]
fn open_store(scheme: &str, authority: &str, properties: &[(String, String)]) -> io::Result<Box<dyn Store>> {
    let missing_feature = match scheme {
        #[cfg(feature = "s3")]
        "s3" | "s3a" => return Ok(Box::new(s3::Bucket::connect(authority, properties)?)),
        #[cfg(not(feature = "s3"))]
        "s3" | "s3a" => Some("s3"),
        #[cfg(feature = "hdfs")]
        "hdfs" => return Ok(Box::new(hdfs::Hdfs::connect(authority, properties)?)),
        #[cfg(not(feature = "hdfs"))]
        "hdfs" => Some("hdfs"),
        _ => None::<&str>,
    };
    let message = match missing_feature {
        Some(feature) => format!("this streamrun was built without the cargo feature `{feature}`"),
        None => "unknown kind of store; use s3://, s3a:// or hdfs://".to_owned(),
    };
    Err(io::Error::new(ErrorKind::Unsupported, message))
}

/// Puts the place in front of an error's text.
fn at(place: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{place}: {error}"))
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message.into())
}

fn output_exists() -> io::Error {
    io::Error::new(ErrorKind::AlreadyExists, "the output already exists")
}
