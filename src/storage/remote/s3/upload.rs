//! Publishes an output on a store with no rename.
//!
//! Each file goes to its final key as a multipart upload, which nobody can see until it is completed.
//! The commit takes a lock, removes the old `_SUCCESS`, completes the uploads, removes the rest of the
//! old output and writes `_SUCCESS`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{Error, MultipartId, ObjectStore, ObjectStoreExt, PutMode, PutPayload};
use tokio::sync::Semaphore;

use super::errors::explain;
use super::keys::{delete, key, unless_gone, with_marker};
use crate::storage::remote::errors::{at, output_exists};
use crate::storage::remote::runtime::{self, block_on};
use crate::storage::remote::store::{SUCCESS, Upload};
use crate::sys::sync::lock;

/// For all of a bucket's uploads together, which bounds their memory.
pub const PARTS_IN_FLIGHT: usize = 8;
const LOCK: &str = "_COMMITTING";
const SMALLEST_PART: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const REQUESTS_IN_FLIGHT: usize = 32;

pub struct S3Upload {
    client: AmazonS3,
    part_slots: Arc<Semaphore>,
    folder: Key,
    overwrite: bool,
    /// What this job writes in the lock, to know it from another's.
    token: String,
    progress: Mutex<UploadProgress>,
}

#[derive(Default)]
struct UploadProgress {
    ready: BTreeMap<Key, (MultipartId, Vec<PartId>)>,
    // The rest is what a drop must undo.
    uncompleted: BTreeSet<(Key, MultipartId)>,
    visible: Vec<Key>,
    may_have_marked: bool,
    may_hold_lock: bool,
}

impl S3Upload {
    pub fn new(client: AmazonS3, part_slots: Arc<Semaphore>, folder: Key, overwrite: bool) -> Self {
        let token = format!("{:032x}\n", fastrand::u128(..));
        Self { client, part_slots, folder, overwrite, token, progress: Mutex::default() }
    }

    fn progress(&self) -> MutexGuard<'_, UploadProgress> {
        lock(&self.progress)
    }

    fn key(&self, name: &str) -> io::Result<Key> {
        key(&format!("{}/{name}", self.folder))
    }

    async fn upload(&self, key: Key, file: &Path) -> io::Result<()> {
        let file = File::open(file).map_err(|error| at(&file.to_string_lossy(), error))?;
        let client = &self.client;
        let length = file.metadata()?.len();
        let part_size = SMALLEST_PART.max(length.div_ceil(MOST_PARTS));
        let id = client.create_multipart(&key).await.map_err(explain)?;
        self.progress().uncompleted.insert((key.clone(), id.clone()));

        let put_part = async |index: u64| {
            let _slot = self.part_slots.acquire().await.map_err(io::Error::other)?;
            let start = index * part_size;
            let mut part = vec![0; part_size.min(length - start) as usize];
            file.read_exact_at(&mut part, start)?;
            let sent = client.put_part(&key, &id, index as usize, part.into()).await;
            Ok::<_, io::Error>((index, sent.map_err(explain)?))
        };
        let indices = stream::iter(0..length.div_ceil(part_size).max(1));
        let parts: BTreeMap<_, _> =
            indices.map(put_part).buffer_unordered(PARTS_IN_FLIGHT).try_collect().await?;
        self.progress().ready.insert(key, (id, parts.into_values().collect()));
        Ok(())
    }

    /// Sends one file to the key that would have been the folder's.
    pub async fn put_alone(&self, file: &Path) -> io::Result<()> {
        self.upload(self.folder.clone(), file).await?;
        let ready = std::mem::take(&mut self.progress().ready);
        for (key, (id, parts)) in ready {
            self.complete(&key, &id, &parts, true).await?;
        }
        self.progress().visible.clear();
        Ok(())
    }

    async fn publish(&self, marker: bool) -> io::Result<()> {
        let lock = self.key(LOCK)?;
        self.take_lock(&lock).await?;
        let listing = self.client.list(Some(&self.folder)).map_ok(|object| (object.location, object.size));
        let mut old: BTreeMap<Key, u64> = listing.try_collect().await.map_err(explain)?;
        old.retain(|key, _| *key != lock && *key != self.folder);
        let replacing = !old.is_empty();
        if replacing && !self.overwrite {
            return Err(output_exists());
        }

        let success = self.key(SUCCESS)?;
        if old.remove(&success).is_some() {
            delete(&self.client, vec![success.clone()]).await?;
        }
        self.swap(old, marker.then_some(success)).await.map_err(|error| match replacing {
            true => at("the old output was being replaced, and the folder is now unfinished", error),
            false => error,
        })
    }

    async fn swap(&self, mut old: BTreeMap<Key, u64>, success: Option<Key>) -> io::Result<()> {
        let new: Vec<_> = std::mem::take(&mut self.progress().ready).into_iter().collect();
        // A batch runs to its end, so that no request is still under way when a failure is undone.
        for batch in new.chunks(REQUESTS_IN_FLIGHT) {
            let requests =
                batch.iter().map(|(key, (id, parts))| self.complete(key, id, parts, old.contains_key(key)));
            join_all(requests).await.into_iter().collect::<io::Result<()>>()?;
        }
        if !old.is_empty() {
            // The new files are the only whole output now, and stay whatever happens.
            self.progress().visible.clear();
        }

        for (key, _) in &new {
            old.remove(key);
        }
        let marks_new_folder = |key: &Key| new.iter().any(|(file, _)| file.prefix_matches(key));
        old.retain(|key, size| *size > 0 || !marks_new_folder(key));
        delete(&self.client, old.into_iter().rev().flat_map(|(key, size)| with_marker(key, size)).collect())
            .await?;
        if let Some(success) = success {
            self.progress().may_have_marked = true;
            self.client.put(&success, PutPayload::new()).await.map_err(explain)?;
        }
        let mut progress = self.progress();
        progress.visible.clear();
        progress.may_have_marked = false;
        Ok(())
    }

    async fn complete(
        &self,
        key: &Key,
        id: &MultipartId,
        parts: &[PartId],
        replaces: bool,
    ) -> io::Result<()> {
        let result = self.client.complete_multipart(key, id, parts.to_vec()).await;
        let mut progress = self.progress();
        // A request that seems to have failed may have worked; but then an old file may also still be there.
        if result.is_ok() || !replaces {
            progress.visible.push(key.clone());
        }
        result.map_err(explain)?;
        progress.uncompleted.remove(&(key.clone(), id.clone()));
        Ok(())
    }

    async fn take_lock(&self, lock: &Key) -> io::Result<()> {
        let put = |mode: PutMode| self.client.put_opts(lock, self.token.clone().into(), mode.into());
        self.progress().may_hold_lock = true;
        let result = match put(PutMode::Create).await {
            Err(Error::NotImplemented { .. }) => put(PutMode::Overwrite).await,
            other => other,
        };
        match result {
            Ok(_) => Ok(()),
            // A retry can run into the lock that its first try wrote.
            Err(Error::AlreadyExists { .. }) if self.holds(lock).await? => Ok(()),
            Err(Error::AlreadyExists { .. }) => Err(io::Error::new(
                ErrorKind::AlreadyExists,
                format!("another job is publishing this output; if it has died, delete {LOCK} in the folder"),
            )),
            Err(error) => Err(explain(error)),
        }
    }

    async fn holds(&self, lock: &Key) -> io::Result<bool> {
        match self.client.get(lock).await {
            Ok(found) if found.meta.size != self.token.len() as u64 => Ok(false),
            Ok(found) => Ok(found.bytes().await.map_err(explain)? == self.token),
            Err(Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(explain(error)),
        }
    }

    /// A store that refuses one step is still asked for the next, but a silent one is given up on.
    async fn undo(&self, progress: UploadProgress) -> io::Result<()> {
        if progress.may_have_marked {
            delete(&self.client, vec![self.key(SUCCESS)?]).await?;
        }
        let aborted = self.abort(progress.uncompleted).await;
        if aborted.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
            return aborted;
        }
        delete(&self.client, progress.visible).await?;
        let lock = self.key(LOCK)?;
        if progress.may_hold_lock && self.holds(&lock).await? {
            delete(&self.client, vec![lock]).await?;
        }
        aborted
    }

    async fn abort(&self, uploads: BTreeSet<(Key, MultipartId)>) -> io::Result<()> {
        let client = &self.client;
        let abort = |(key, id)| async move { unless_gone(client.abort_multipart(&key, &id).await) };
        stream::iter(uploads).map(Ok).try_for_each_concurrent(REQUESTS_IN_FLIGHT, abort).await
    }
}

impl Upload for S3Upload {
    fn add(&self, name: &str, file: &Path) -> io::Result<()> {
        block_on(self.upload(self.key(name)?, file))
    }

    fn commit(self: Box<Self>, marker: bool) -> io::Result<()> {
        block_on(self.publish(marker))
    }
}

impl Drop for S3Upload {
    fn drop(&mut self) {
        let progress = std::mem::take(&mut *self.progress());
        runtime::clean_up(
            &format!("this job's unfinished work in {} on S3", self.folder),
            self.undo(progress),
        );
    }
}
