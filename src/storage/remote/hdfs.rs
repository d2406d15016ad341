//! HDFS. An output is written in a hidden sibling folder, and published by a rename.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::client::FileStatus;
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};

use super::errors::{at, invalid, output_exists};
use super::properties::StoreProperties;
use super::reader;
use super::runtime::{self, block_on};
use super::store::{RemoteEntry, SUCCESS, Store, Upload};
use crate::storage::tree::if_present;
use crate::sys::sync::lock;

const DEFAULT_PORT: u16 = 8020;
const FAILOVER_ATTEMPTS: &str = "dfs.client.failover.max.attempts";
const WRITE_PIECE: u64 = 4 << 20;

#[derive(Clone)]
pub struct Hdfs {
    client: Client,
    /// How long one operation may take, with the client's own retries and failovers.
    patience: Duration,
    /// Whether the data nodes must have a file on their disks before it counts as written.
    syncs: bool,
}

impl Hdfs {
    pub fn connect(authority: &str, job: &[(String, String)]) -> io::Result<Self> {
        let mut properties = StoreProperties::load(job)?;
        // The sum leaves time to turn from a silent name node or data node to another.
        let patience = properties.timeout("ipc.client.rpc-timeout.ms", Duration::from_secs(120))?
            + properties.timeout("dfs.client.socket-timeout", Duration::from_secs(60))?;
        let syncs =
            !properties.get("streamrun.output.sync").is_some_and(|text| text.eq_ignore_ascii_case("false"));
        let url = name_service(authority, &mut properties)?;
        let client = ClientBuilder::new()
            .with_url(url)
            .with_config(properties.0)
            .with_io_runtime(runtime::handle()?.clone())
            .build()
            .map_err(explain)?;
        Ok(Self { client, patience, syncs })
    }

    async fn call<T>(&self, operation: impl Future<Output = Result<T, HdfsError>>) -> io::Result<T> {
        match tokio::time::timeout(self.patience, operation).await {
            Ok(result) => result.map_err(explain),
            Err(_) => Err(io::Error::new(
                ErrorKind::TimedOut,
                format!("HDFS gave no answer in {:?}", self.patience),
            )),
        }
    }

    async fn entry(&self, path: &str) -> io::Result<Option<RemoteEntry>> {
        Ok(self.status(path).await?.map(entry))
    }

    async fn status(&self, path: &str) -> io::Result<Option<FileStatus>> {
        if_present(self.call(self.client.get_file_info(path)).await)
    }

    async fn write(&self, path: &str, mut content: impl Read) -> io::Result<()> {
        let options = WriteOptions::default().overwrite(true);
        let mut writer = self.call(self.client.create(path, options)).await?;
        // A sync reaches only the block that is being written, so each block needs its own.
        let block = self.call(self.client.get_file_info(path)).await?.blocksize.filter(|size| *size > 0);
        let block = block.unwrap_or(u64::MAX);
        let mut written = 0;
        loop {
            let room = WRITE_PIECE.min(block - written % block);
            let mut piece = Vec::with_capacity(room as usize);
            let length = content.by_ref().take(room).read_to_end(&mut piece)? as u64;
            written += length;
            self.call(writer.write_bytes(piece.into())).await?;
            let (ends_file, is_between_blocks) = (length == 0, written % block == 0);
            // At the end of a block, or at the end of a file that ends within one.
            if self.syncs && ends_file != is_between_blocks {
                self.call(sync(&mut writer)).await?;
            }
            if ends_file {
                return self.call(writer.close()).await;
            }
        }
    }

    /// Makes a hidden folder beside `path`, with `mode` less the umask.
    async fn hidden_sibling(&self, path: &str, mode: u32) -> io::Result<String> {
        let (parent, _) = path.rsplit_once('/').unwrap_or_default();
        let folder = format!("{parent}/.streamrun-{:016x}", fastrand::u64(..));
        self.call(self.client.mkdirs(&folder, mode, true)).await.map(|()| folder)
    }

    /// Gives `path` the group and mode of what it replaces. In any other group, it is its owner's alone.
    async fn take_access(&self, path: &str, old: &FileStatus) -> io::Result<()> {
        let has_group = self.call(self.client.get_file_info(path)).await?.group == old.group
            || self.call(self.client.set_owner(path, None, Some(&old.group))).await.is_ok();
        let mode = u32::from(old.permission) & if has_group { 0o1777 } else { 0o1700 };
        // Its owner must be able to move a folder and to empty it.
        self.call(self.client.set_permission(path, if old.isdir { mode | 0o700 } else { mode })).await
    }

    /// Fails with `AlreadyExists` if anything is at `to`, even an empty folder.
    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.call(self.client.rename(from, to, false)).await
    }

    fn clean_up(&self, path: &str) {
        runtime::clean_up(&format!("{path} on HDFS"), async {
            self.call(self.client.delete(path, true)).await.map(drop)
        });
    }
}

async fn sync(writer: &mut FileWriter) -> Result<(), HdfsError> {
    match writer.hsync().await {
        // Nor can Hadoop's own client flush an erasure-coded file.
        Err(HdfsError::OperationFailed(cause)) if cause.contains("erasure-coded") => Ok(()),
        synced => synced,
    }
}

/// The URL to connect to. Fills in the defaults that depend on it.
fn name_service(authority: &str, properties: &mut StoreProperties) -> io::Result<String> {
    let default = || properties.get("fs.defaultFS")?.strip_prefix("hdfs://")?.split('/').next();
    let authority = Some(authority).filter(|name| !name.is_empty()).or_else(default).ok_or_else(|| {
        invalid("no name node: write hdfs://HOST:PORT/, or set fs.defaultFS or HADOOP_CONF_DIR")
    })?;
    let url = format!("hdfs://{authority}");
    if properties.get(&format!("dfs.ha.namenodes.{authority}")).is_some() {
        return Ok(url);
    }
    let has_port = authority.contains(':') && !authority.ends_with(']');
    // With no standby to wait for, the usual fifteen tries would spend minutes on a mistyped address.
    properties.0.entry(FAILOVER_ATTEMPTS.to_owned()).or_insert_with(|| "3".to_owned());
    Ok(if has_port { url } else { format!("{url}:{DEFAULT_PORT}") })
}

fn explain(error: HdfsError) -> io::Error {
    let kind = match &error {
        HdfsError::FileNotFound(_) => return io::Error::new(ErrorKind::NotFound, "no such file"),
        HdfsError::AlreadyExists(_) => ErrorKind::AlreadyExists,
        HdfsError::PermissionDenied(text) if text.contains("(is not a directory)") => {
            ErrorKind::NotADirectory
        }
        HdfsError::PermissionDenied(_) => ErrorKind::PermissionDenied,
        HdfsError::IOError(cause) if cause.kind() == ErrorKind::TimedOut => ErrorKind::TimedOut,
        _ => ErrorKind::Other,
    };
    // The server's stack trace follows the first line.
    io::Error::new(kind, error.to_string().lines().next().unwrap_or_default())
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
        block_on(self.entry(path))
    }

    fn list(&self, path: &str) -> io::Result<Vec<RemoteEntry>> {
        block_on(async {
            let listing = self.client.list_status_iter(path, false);
            let mut entries = Vec::new();
            loop {
                let next = self.call(async { listing.next().await.transpose() }).await;
                // A folder that goes away between pages is an error, not a short listing.
                match if entries.is_empty() { if_present(next)?.flatten() } else { next? } {
                    Some(status) if status.path != path => entries.push(entry(status)),
                    _ => return Ok(entries),
                }
            }
        })
    }

    fn open_listed(
        &self,
        path: &str,
        listed: &RemoteEntry,
        wanted: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        let file = block_on(async {
            let opened = entry(self.call(self.client.get_file_info(path)).await?);
            if opened.is_dir {
                return Err(ErrorKind::IsADirectory.into());
            }
            if opened.version != listed.version || opened.length < listed.length {
                return Err(reader::changed());
            }
            let blocks = self.call(self.client.read(path)).await?;
            Ok(OpenFile { hdfs: self.clone(), path: path.to_owned(), opened, blocks })
        })?;
        let length = file.blocks.file_length() as u64;
        reader::open(Arc::new(file), length, wanted)
    }

    fn put(&self, path: &str, file: &Path) -> io::Result<()> {
        let content = File::open(file).map_err(|error| at(&file.to_string_lossy(), error))?;
        let folder = block_on(self.hidden_sibling(path, 0o700))?;
        let sent = block_on(async {
            let draft = format!("{folder}/file");
            self.write(&draft, content).await?;
            if let Some(old) = self.status(path).await? {
                self.take_access(&draft, &old).await?;
            }
            self.call(self.client.rename(&draft, path, true)).await
        });
        self.clean_up(&folder);
        sent
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        block_on(self.call(self.client.mkdirs(path, 0o777, true)))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        block_on(self.call(self.client.delete(path, true))).map(drop)
    }

    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        // What will replace an output is private until it can take that one's mode and group.
        let replaces = overwrite && self.stat(path)?.is_some();
        let folder = block_on(self.hidden_sibling(path, if replaces { 0o700 } else { 0o777 }))?;
        Ok(Box::new(HdfsUpload {
            hdfs: self.clone(),
            folder,
            output: path.to_owned(),
            overwrite,
            top_names: Mutex::default(),
        }))
    }
}

struct OpenFile {
    hdfs: Hdfs,
    path: String,
    opened: RemoteEntry,
    blocks: FileReader,
}

impl reader::Fetch for Arc<OpenFile> {
    async fn fetch(self, range: Range<u64>) -> io::Result<Bytes> {
        let read = self.blocks.read_range(range.start as usize, (range.end - range.start) as usize);
        let piece = self.hdfs.call(read).await;
        // The blocks of a replaced file stay readable for a while, so only the name node can tell.
        if self.hdfs.entry(&self.path).await?.as_ref() == Some(&self.opened) {
            piece
        } else {
            Err(reader::changed())
        }
    }
}

struct HdfsUpload {
    hdfs: Hdfs,
    folder: String,
    output: String,
    overwrite: bool,
    /// What `folder` should hold directly.
    top_names: Mutex<BTreeSet<String>>,
}

impl HdfsUpload {
    async fn publish(&self) -> io::Result<()> {
        match self.hdfs.rename(&self.folder, &self.output).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(output_exists()),
            other => other,
        }
    }

    /// HDFS cannot exchange two folders, so the old one waits at `aside` until the new one is in place.
    async fn replace(&self, aside: &str) -> io::Result<()> {
        let stranded = |error: io::Error| {
            io::Error::new(error.kind(), format!("{error}; if the old output is gone, look in {aside}"))
        };
        self.hdfs.rename(&self.output, aside).await.map_err(stranded)?;
        let Err(error) = self.publish().await else { return Ok(()) };
        match self.hdfs.rename(aside, &self.output).await {
            Ok(()) => Err(error),
            Err(_) => Err(stranded(error)),
        }
    }
}

impl Upload for HdfsUpload {
    fn add(&self, name: &str, file: &Path) -> io::Result<()> {
        let content = File::open(file).map_err(|error| at(&file.to_string_lossy(), error))?;
        let top_name = name.split('/').next().unwrap_or_default().to_owned();
        lock(&self.top_names).insert(top_name);
        block_on(self.hdfs.write(&format!("{}/{name}", self.folder), content))
    }

    fn commit(self: Box<Self>, marker: bool) -> io::Result<()> {
        // Writing makes missing folders, so a staging folder that was deleted could come back half full.
        let mut expected = lock(&self.top_names).clone();
        for entry in self.hdfs.list(&self.folder)? {
            expected.remove(&entry.name);
        }
        if let Some(name) = expected.first() {
            return Err(io::Error::other(format!("{}/{name} was removed while the job ran", self.folder)));
        }
        if marker {
            block_on(self.hdfs.write(&format!("{}/{SUCCESS}", self.folder), io::empty()))?;
        }
        let old = if self.overwrite { block_on(self.hdfs.status(&self.output))? } else { None };
        let Some(old) = old.filter(|old| old.isdir) else { return block_on(self.publish()) };
        block_on(self.hdfs.take_access(&self.folder, &old))?;
        let aside = format!("{}.old", self.folder);
        block_on(self.replace(&aside))?;
        self.hdfs.clean_up(&aside);
        Ok(())
    }
}

impl Drop for HdfsUpload {
    fn drop(&mut self) {
        self.hdfs.clean_up(&self.folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_single_name_node_gets_a_port_and_few_tries() {
        let cases = [
            ("", "hdfs://main", None),
            ("other", "hdfs://other:8020", Some("3")),
            ("other:9000", "hdfs://other:9000", Some("3")),
            ("[::1]", "hdfs://[::1]:8020", Some("3")),
        ];
        for (authority, url, attempts) in cases {
            let pairs = [("fs.defaultFS", "hdfs://main/"), ("dfs.ha.namenodes.main", "a,b")];
            let mut properties =
                StoreProperties(pairs.map(|(name, value)| (name.into(), value.into())).into());
            assert_eq!(name_service(authority, &mut properties).unwrap(), url);
            assert_eq!(properties.get(FAILOVER_ATTEMPTS), attempts);
        }
        let error = name_service("", &mut StoreProperties(Default::default())).unwrap_err();
        assert!(error.to_string().contains("fs.defaultFS"));
    }
}
