//! The operations of HDFS, each of which waits out a passing fault.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use hdfs_native::{ClientBuilder, HdfsError, WriteOptions};

use super::errors::explain;
use super::settings::name_service;
use crate::storage::remote::patience::{Patience, Retries};
use crate::storage::remote::properties::StoreProperties;
use crate::storage::remote::runtime;
use crate::storage::remote::watcher::Watcher;
use crate::storage::tree::if_present;

const WRITE_PIECE: u64 = 4 << 20;

pub struct Client {
    pub native: hdfs_native::Client,
    pub patience: Patience,
    /// How long one step may go without an answer.
    silence: Duration,
    /// Whether the data nodes must have a file on their disks before it counts as written.
    syncs: bool,
}

impl Client {
    pub fn connect(authority: &str, job: &[(String, String)], watcher: &Watcher) -> io::Result<Self> {
        let mut properties = StoreProperties::load(job)?;
        // The sum leaves time to turn from a silent name node or data node to another.
        let silence = properties.timeout("ipc.client.rpc-timeout.ms", Duration::from_secs(120))?
            + properties.timeout("dfs.client.socket-timeout", Duration::from_secs(60))?;
        let syncs =
            !properties.get("streamrun.output.sync").is_some_and(|text| text.eq_ignore_ascii_case("false"));
        let service = name_service(authority, &mut properties)?;
        let patience = Patience::new(&service.url, &service.url, &properties, watcher)?;
        if service.is_configured {
            patience.trust();
        }
        let native = ClientBuilder::new()
            .with_url(service.url)
            .with_config(properties.0)
            .with_io_runtime(runtime::handle()?.clone())
            .build()
            .map_err(explain)?;
        Ok(Self { native, patience, silence, syncs })
    }

    /// Tries one step of an operation once.
    pub async fn step<T>(&self, step: impl Future<Output = Result<T, HdfsError>>) -> io::Result<T> {
        let silent =
            |_| io::Error::new(ErrorKind::TimedOut, format!("HDFS gave no answer in {:?}", self.silence));
        tokio::time::timeout(self.silence, step).await.map_err(silent)?.map_err(explain)
    }

    /// For an operation of one step that can safely be done twice.
    pub async fn call<T, F>(&self, operation: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, HdfsError>>,
    {
        self.patience.insist(|| self.step(operation())).await
    }

    pub async fn status(&self, path: &str) -> io::Result<Option<FileStatus>> {
        if_present(self.call(|| self.native.get_file_info(path)).await)
    }

    /// Nothing for a file or a missing path.
    pub async fn list(&self, path: &str) -> io::Result<Vec<FileStatus>> {
        let list = || async {
            let (listing, mut entries) = (self.native.list_status_iter(path, false), Vec::new());
            loop {
                let next = self.step(async { listing.next().await.transpose() }).await;
                // A folder that goes away between pages is an error, not a short listing.
                match if entries.is_empty() { if_present(next)?.flatten() } else { next? } {
                    Some(status) if status.path != path => entries.push(status),
                    _ => return Ok(entries),
                }
            }
        };
        self.patience.insist(list).await
    }

    /// Makes the missing parents too. The umask is taken from `mode`.
    pub async fn make_folder(&self, path: &str, mode: u32) -> io::Result<()> {
        self.call(|| self.native.mkdirs(path, mode, true)).await
    }

    pub async fn remove(&self, path: &str) -> io::Result<()> {
        self.call(|| self.native.delete(path, true)).await.map(drop)
    }

    /// Unless it `replaces`, it fails with `AlreadyExists` if anything is at `to`, even an empty folder.
    pub async fn rename(&self, from: &str, to: &str, replaces: bool) -> io::Result<()> {
        let mut retries = Retries::default();
        while let Err(error) = self.step(self.native.rename(from, to, replaces)).await {
            self.patience.pause_after(error, &mut retries).await?;
            // It may be only the answer that was lost.
            if self.status(from).await?.is_none() && self.status(to).await?.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Writes a file, which is empty with no `content`, and returns its length. Its folder must exist, so that a
    /// straggler cannot bring back a draft that has been removed.
    pub async fn write(&self, path: &str, content: Option<&File>) -> io::Result<u64> {
        self.patience.insist(|| self.write_once(path, content)).await
    }

    async fn write_once(&self, path: &str, content: Option<&File>) -> io::Result<u64> {
        let options = WriteOptions::default().overwrite(true).create_parent(false);
        let mut writer = self.step(self.native.create(path, options)).await?;
        let mut written = 0;
        if let Some(file) = content {
            let length = file.metadata()?.len();
            let block = self.step(self.native.get_file_info(path)).await?.blocksize.filter(|size| *size > 0);
            let block = block.unwrap_or(u64::MAX);
            while written < length {
                let mut piece =
                    vec![0; WRITE_PIECE.min(block - written % block).min(length - written) as usize];
                file.read_exact_at(&mut piece, written)?;
                written += self.step(writer.write_bytes(piece.into())).await? as u64;
                // A sync reaches only the block that is being written, so each block needs its own.
                if self.syncs && (written == length || written % block == 0) {
                    self.step(sync(&mut writer)).await?;
                }
                self.patience.note_answer();
            }
        }
        self.step(writer.close()).await.map(|()| written)
    }

    /// Gives `path` the group and mode of what it replaces. In any other group, it is its owner's alone.
    pub async fn take_access(&self, path: &str, old: &FileStatus) -> io::Result<()> {
        let has_group = self.status(path).await?.is_some_and(|new| new.group == old.group)
            || self.call(|| self.native.set_owner(path, None, Some(&old.group))).await.is_ok();
        let mode = u32::from(old.permission) & if has_group { 0o1777 } else { 0o1700 };
        // Its owner must be able to move a folder and to empty it.
        self.call(|| self.native.set_permission(path, if old.isdir { mode | 0o700 } else { mode })).await
    }
}

async fn sync(writer: &mut FileWriter) -> Result<(), HdfsError> {
    match writer.hsync().await {
        // Nor can Hadoop's own client flush an erasure-coded file.
        Err(HdfsError::OperationFailed(cause)) if cause.contains("erasure-coded") => Ok(()),
        synced => synced,
    }
}
