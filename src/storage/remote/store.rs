//! What every remote store offers.

use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use super::draft::{Draft, Receipt};

/// The empty file that says an output is whole.
pub const SUCCESS: &str = "_SUCCESS";
/// The file that is in an output on S3 while its files are being changed.
pub const COMMITTING: &str = "_COMMITTING";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteEntry {
    /// The last component of the path.
    pub name: String,
    pub is_dir: bool,
    pub length: u64,
    /// Changes when the content does: an ETag or a modification time.
    pub version: String,
    /// In milliseconds since 1970, or 0 if the store keeps none.
    pub modified: i64,
}

/// One bucket or name service. Paths start with `/`, and are plain text, not percent-encoded.
/// Errors name the URL.
pub trait Store: Send + Sync {
    fn stat(&self, path: &str) -> io::Result<Option<RemoteEntry>>;

    /// What a folder holds directly, in any order; nothing for a file or a missing path.
    fn list(&self, path: &str) -> io::Result<Vec<RemoteEntry>>;

    /// Reads from `wanted.start` to the end of the file. `wanted.end` only says how far to read ahead.
    /// A start past the end is an error, and so is a file that is no longer as it was `listed`.
    fn open_listed(
        &self,
        path: &str,
        listed: &RemoteEntry,
        wanted: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>>;

    /// Copies a local file to `path`, in place of any file there. Readers see all of it or none.
    fn put(&self, path: &str, file: &Path) -> io::Result<()>;

    /// Makes a folder that exists even while it is empty.
    fn make_folder(&self, path: &str) -> io::Result<()>;

    /// Removes a file, or a folder with all that it holds. No `_SUCCESS` outlasts the files beside it.
    fn remove(&self, path: &str) -> io::Result<()>;

    /// Fails if a writer is not yet done with one of these files, so that reading it could give a wrong result.
    fn check_finished(&self, files: &[&str]) -> io::Result<()>;

    /// Whether a killed job has left this output in mid-commit, which `begin` mends. Fails if something there
    /// would stop a commit. Changes nothing.
    fn is_interrupted(&self, _output: &str) -> io::Result<bool> {
        Ok(false)
    }

    /// Starts an output folder. One that exists is refused with `AlreadyExists`, unless `overwrite`.
    /// It first clears up after killed jobs, and tries the rights that the commit will need.
    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>>;

    /// Copies a local file to the store, for `name`, a relative path in the draft's output. Any host may do this.
    /// The draft's owner removes the copy in the end, unless it has accepted the receipt.
    fn send(&self, draft: &Draft, name: &str, file: &Path) -> io::Result<Receipt>;
}

/// An output that readers cannot see yet. Dropping it removes all that was sent to it.
pub trait Upload: Send + Sync {
    fn draft(&self) -> &Draft;

    /// Makes a file part of the output, in place of any of that name. Many threads call this at once.
    /// After a failure, `commit` is refused until that name has been accepted.
    fn accept(&self, receipt: Receipt) -> io::Result<()>;

    /// Sends a local file, and accepts it.
    fn add(&self, name: &str, file: &Path) -> io::Result<()>;

    /// While it `is_kept`, the draft's folder is removed only by a commit that succeeds, even if this process dies.
    fn keep(&self, _is_kept: bool) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Publishes the files, with `_SUCCESS` last if `marker`, in place of any old output.
    fn commit(self: Box<Self>, marker: bool) -> io::Result<()>;
}
