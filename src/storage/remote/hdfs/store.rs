//! One name service, as a store.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::try_join_all;
use hdfs_native::client::FileStatus;

use super::client::Client;
use super::open_file;
use super::upload::{self, HdfsUpload};
use crate::messages::error::at;
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::errors::check_vacant;
use crate::storage::remote::runtime::block_on;
use crate::storage::remote::store::{RemoteEntry, Store, Upload};
use crate::storage::remote::watcher::Watcher;

const CALLS_IN_FLIGHT: usize = 32;
/// The blocks of data in a group, and all its blocks, under each of Hadoop's erasure codes.
const CODED_GROUPS: [(u64, u64); 4] = [(2, 3), (3, 5), (6, 9), (10, 14)];

pub struct Hdfs(Arc<Client>);

impl Hdfs {
    pub fn connect(authority: &str, job: &[(String, String)], watcher: &Watcher) -> io::Result<Self> {
        Ok(Self(Client::connect(authority, job, watcher)?.into()))
    }

    /// The name node's length of an open file leaves out the block that is being written, and so ends within a
    /// record. The client cannot ask whether a file is open, but that block is charged in full until it is done.
    async fn check_closed(&self, path: &str) -> io::Result<()> {
        let usage = self.0.call(|| self.0.native.get_content_summary(path)).await?;
        // This spares most files a second call, since every block size is a multiple of 512.
        if !usage.space_consumed.is_multiple_of(512) {
            return Ok(());
        }
        let Some(FileStatus { blocksize: Some(block @ 1..), replication: Some(copies @ 1..), .. }) =
            self.0.status(path).await?
        else {
            return Ok(());
        };
        if !is_charged_as_open(usage.space_consumed, usage.length, block, copies.into()) {
            return Ok(());
        }
        let message = format!(
            "{path} is still open for writing, so its end cannot be read; wait for its writer, or if that has \
             died, run `hdfs debug recoverLease -path` on it"
        );
        Err(io::Error::new(ErrorKind::InvalidData, message))
    }
}

/// A coded file claims to have one copy. It is written a group of blocks at a time, and cannot be flushed.
fn is_charged_as_open(charged: u64, length: u64, block: u64, copies: u64) -> bool {
    let is_open_group = |(data, all): (u64, u64)| {
        length.is_multiple_of(data * block) && charged == (length / (data * block) + 1) * all * block
    };
    charged == (length / block + 1) * block * copies
        || (copies == 1 && CODED_GROUPS.into_iter().any(is_open_group))
}

fn entry(status: FileStatus) -> RemoteEntry {
    RemoteEntry {
        name: status.path.rsplit('/').next().unwrap_or_default().to_owned(),
        is_dir: status.isdir,
        length: status.length as u64,
        version: status.modification_time.to_string(),
        modified: status.modification_time as i64,
    }
}

impl Store for Hdfs {
    fn stat(&self, path: &str) -> io::Result<Option<RemoteEntry>> {
        Ok(block_on(self.0.status(path))?.map(entry))
    }

    fn list(&self, path: &str) -> io::Result<Vec<RemoteEntry>> {
        Ok(block_on(self.0.list(path))?.into_iter().map(entry).collect())
    }

    fn open_listed(
        &self,
        path: &str,
        listed: &RemoteEntry,
        wanted: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        open_file::open(&self.0, path, listed, wanted)
    }

    fn put(&self, path: &str, file: &Path) -> io::Result<()> {
        let content = File::open(file).map_err(|error| at(file.display(), error))?;
        let upload = HdfsUpload::new(self.0.clone(), path, true)?;
        let copy = format!("{}/file", upload.draft().folder());
        block_on(async {
            self.0.write(&copy, Some(&content)).await?;
            if let Some(old) = self.0.status(path).await? {
                self.0.take_access(&copy, &old).await?;
            }
            self.0.rename(&copy, path, true).await
        })
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        block_on(self.0.make_folder(path, 0o777))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        block_on(self.0.remove(path))
    }

    fn check_finished(&self, files: &[&str]) -> io::Result<()> {
        for batch in files.chunks(CALLS_IN_FLIGHT) {
            block_on(try_join_all(batch.iter().map(|path| self.check_closed(path))))?;
        }
        Ok(())
    }

    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        let upload = HdfsUpload::new(self.0.clone(), path, overwrite)?;
        block_on(upload.sweep())?;
        let old = self.stat(path)?;
        check_vacant(old.as_ref(), overwrite)?;
        block_on(upload.prepare(old.is_some()))?;
        Ok(Box::new(upload))
    }

    fn send(&self, draft: &Draft, name: &str, file: &Path) -> io::Result<Receipt> {
        block_on(upload::send(&self.0, draft, name, file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: u64 = 128 << 20;

    #[test]
    fn a_block_or_a_group_that_is_charged_in_full_is_open() {
        // In blocks: the charge and the length. Then the copies.
        for (charged, length, copies) in
            [(3, 0, 3), (9, 2, 3), (1, 0, 1), (9, 0, 1), (18, 6, 1), (10, 3, 1), (14, 0, 1)]
        {
            assert!(is_charged_as_open(charged * BLOCK, length * BLOCK, BLOCK, copies), "{charged} {length}");
        }
        for (charged, length, copies) in [(0, 0, 1), (6, 2, 3), (9, 3, 3), (9, 6, 1), (15, 9, 1), (28, 20, 1)]
        {
            assert!(
                !is_charged_as_open(charged * BLOCK, length * BLOCK, BLOCK, copies),
                "{charged} {length}"
            );
        }
    }
}
