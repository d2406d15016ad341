//! A file on HDFS that is being read.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use futures_util::TryStreamExt;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use tokio::sync::Mutex;

use super::client::Client;
use crate::storage::remote::reader;
use crate::storage::remote::runtime::block_on;
use crate::storage::remote::store::RemoteEntry;

struct OpenFile {
    client: Arc<Client>,
    opened: FileStatus,
    /// Where its blocks are, and the tokens to read them. Both are asked for again after a failure.
    blocks: Mutex<Option<Arc<FileReader>>>,
}

pub fn open(
    client: &Arc<Client>,
    path: &str,
    listed: &RemoteEntry,
    wanted: Range<u64>,
) -> io::Result<Box<dyn Read + Send>> {
    client.patience.trust();
    let opened = block_on(client.call(|| client.native.get_file_info(path)))?;
    if opened.isdir {
        return Err(ErrorKind::IsADirectory.into());
    }
    let length = opened.length as u64;
    if opened.modification_time.to_string() != listed.version || length < listed.length {
        return Err(reader::changed());
    }
    reader::open(
        Arc::new(OpenFile { client: client.clone(), opened, blocks: Mutex::default() }),
        length,
        wanted,
    )
}

impl OpenFile {
    async fn check_unchanged(&self) -> io::Result<()> {
        let stamp = |status: &FileStatus| (status.modification_time, status.length);
        let now = self.client.status(&self.opened.path).await?;
        if now.as_ref().map(stamp) == Some(stamp(&self.opened)) { Ok(()) } else { Err(reader::changed()) }
    }

    async fn blocks(&self) -> io::Result<Arc<FileReader>> {
        let mut known = self.blocks.lock().await;
        if let Some(blocks) = &*known {
            return Ok(blocks.clone());
        }
        let blocks = self.client.step(self.client.native.read(&self.opened.path)).await;
        self.check_unchanged().await?;
        match blocks? {
            blocks if blocks.file_length() < self.opened.length => Err(reader::changed()),
            blocks => Ok(known.insert(blocks.into()).clone()),
        }
    }

    async fn read(&self, range: &Range<u64>) -> io::Result<Bytes> {
        let length = (range.end - range.start) as usize;
        let mut packets = pin!(self.blocks().await?.read_range_stream(range.start as usize, length));
        let mut piece = BytesMut::with_capacity(length);
        while let Some(packet) = self.client.step(packets.try_next()).await? {
            piece.extend_from_slice(&packet);
        }
        Ok(piece.freeze())
    }
}

impl reader::Fetch for Arc<OpenFile> {
    async fn fetch(self, range: Range<u64>, may_be_last: bool) -> io::Result<Bytes> {
        let read = || async {
            let piece = self.read(&range).await;
            if piece.is_err() {
                *self.blocks.lock().await = None;
            }
            piece
        };
        let piece = self.client.patience.insist(read).await;
        // The blocks of a replaced file stay readable for a while, so only the name node can tell.
        if may_be_last || piece.is_err() {
            self.check_unchanged().await?;
        }
        piece
    }
}
