//! S3 and HDFS, behind one blocking interface. Call it from plain threads, never from async code.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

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
pub trait Store: Send + Sync {
    fn stat(&self, path: &str) -> io::Result<Option<Entry>>;

    /// What a folder holds directly, in any order; nothing for a file or a missing path.
    fn list(&self, path: &str) -> io::Result<Vec<Entry>>;

    /// Reads from `wanted.start` to the end of the file. `wanted.end` only says how far to read ahead.
    fn open(&self, path: &str, wanted: Range<u64>) -> io::Result<Box<dyn Read + Send>>;

    /// Starts an output folder. One that exists is refused with `AlreadyExists`, unless `overwrite`.
    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>>;
}

/// An output that readers cannot see yet. Dropping it removes all that it wrote.
pub trait Upload: Send + Sync {
    /// Copies a local file to `name`, a relative path in the output. Many threads call this at once.
    fn add(&self, name: &str, file: &Path) -> io::Result<()>;

    /// Publishes the files, with `_SUCCESS` last if `marker`, in place of any old output.
    fn commit(self: Box<Self>, marker: bool) -> io::Result<()>;
}

/// The store at `root`, such as `s3://bucket`, `s3a://bucket`, `hdfs://host:8020` or `hdfs://`.
/// `properties` are the job's, for `fs.s3a.*`, `dfs.*` and the like. The caller keeps the result for reuse.
pub fn connect(root: &str, properties: &[(String, String)]) -> io::Result<Arc<dyn Store>> {
    todo!()
}
