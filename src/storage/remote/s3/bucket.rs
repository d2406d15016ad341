//! One bucket, as a store.

use std::collections::BTreeSet;
use std::env;
use std::io::{self, ErrorKind, Read};
use std::iter::successors;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::try_join_all;
use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, PutMode};

use super::client::{Client, REQUESTS_IN_FLIGHT};
use super::commit::{abandoned_lock, find_lock};
use super::errors::explain;
use super::keys::{folder_marker, key, with_marker};
use super::settings::BucketSettings;
use super::upload::S3Upload;
use super::{multipart, notes};
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::errors::{check_vacant, half_committed, invalid};
use crate::storage::remote::patience::is_passing;
use crate::storage::remote::properties::StoreProperties;
use crate::storage::remote::reader;
use crate::storage::remote::runtime::block_on;
use crate::storage::remote::store::{RemoteEntry, SUCCESS, Store, Upload};
use crate::storage::remote::watcher::Watcher;

pub struct Bucket {
    client: Arc<Client>,
}

impl Bucket {
    pub fn connect(name: &str, job: &[(String, String)], watcher: &Watcher) -> io::Result<Self> {
        if name.trim_matches('.').is_empty() {
            return Err(invalid("the URL names no bucket"));
        }
        let variables = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let settings = BucketSettings::new(name, StoreProperties::load(job)?, variables)?;
        Ok(Self { client: Client::connect(name, &settings, watcher)?.into() })
    }

    async fn entry(&self, key: &Key) -> io::Result<Option<RemoteEntry>> {
        let is_root = key.as_ref().is_empty();
        let object = if is_root { Ok(None) } else { self.client.head(key).await };
        let object = match object.map(|found| found.map(|found| found.meta)) {
            Ok(Some(object)) if object.size > 0 => return Ok(Some(file_entry(&object))),
            Err(error) if is_passing(&error) => return Err(error),
            other => other,
        };
        // Some tools and stores stand an empty object in for a folder. A HEAD that is refused gives no reason, and
        // a user may have rights only below the key.
        if self.client.first(&prefix(key)).await?.is_some() || is_root {
            return Ok(Some(folder_entry(key)));
        }
        match object {
            // S3 refuses the HEAD of a missing key to those who may not list the whole bucket.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !self.is_listed(key).await? => {
                Ok(None)
            }
            other => Ok(other?.as_ref().map(file_entry)),
        }
    }

    async fn is_listed(&self, key: &Key) -> io::Result<bool> {
        Ok(unless_forbidden(self.client.first(key.as_ref()).await)?
            .is_some_and(|first| first.location == *key))
    }

    async fn check_unlocked(&self, folder: &str) -> io::Result<()> {
        match unless_forbidden(find_lock(&self.client, folder).await)? {
            Some(_) => Err(half_committed(folder)),
            None => Ok(()),
        }
    }
}

/// For a listing that a user's rights need not cover.
fn unless_forbidden(found: io::Result<Option<ObjectMeta>>) -> io::Result<Option<ObjectMeta>> {
    match found {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        other => other,
    }
}

fn prefix(folder: &Key) -> String {
    if folder.as_ref().is_empty() { String::new() } else { format!("{folder}/") }
}

fn last_name(key: &Key) -> String {
    key.filename().unwrap_or_default().to_owned()
}

fn file_entry(object: &ObjectMeta) -> RemoteEntry {
    RemoteEntry {
        name: last_name(&object.location),
        is_dir: false,
        length: object.size,
        version: version(object),
        // A listing may have milliseconds, which a header lacks.
        modified: object.last_modified.timestamp() * 1000,
    }
}

/// Some stores quote an ETag in a header and not in a listing.
fn version(object: &ObjectMeta) -> String {
    let tag = object.e_tag.as_ref().map(|tag| format!("\"{}\"", tag.trim_matches('"')));
    tag.unwrap_or_else(|| object.last_modified.timestamp().to_string())
}

fn folder_entry(key: &Key) -> RemoteEntry {
    RemoteEntry { name: last_name(key), is_dir: true, length: 0, version: String::new(), modified: 0 }
}

impl Store for Bucket {
    fn stat(&self, path: &str) -> io::Result<Option<RemoteEntry>> {
        block_on(self.entry(&key(path)?))
    }

    fn list(&self, path: &str) -> io::Result<Vec<RemoteEntry>> {
        let key = key(path)?;
        let options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
        let listing = block_on(self.client.list(&prefix(&key), options))?;
        // A folder's own marker, `name/`, is listed as if it were `name`.
        let files = listing.objects.iter().filter(|object| object.location != key).map(file_entry);
        // Some stores repeat a folder on the next page.
        Ok(BTreeSet::from_iter(&listing.common_prefixes).into_iter().map(folder_entry).chain(files).collect())
    }

    fn open_listed(
        &self,
        path: &str,
        listed: &RemoteEntry,
        wanted: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        self.client.patience.trust();
        let object = OpenObject { client: self.client.clone(), key: key(path)?, listed: listed.clone() };
        reader::open(object, listed.length, wanted)
    }

    fn put(&self, path: &str, file: &Path) -> io::Result<()> {
        block_on(multipart::put(&self.client, path, file))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        block_on(self.client.put(&folder_marker(&key(path)?), "", PutMode::Overwrite))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let top = key(path)?;
        if self.stat(path)?.is_some_and(|found| !found.is_dir) {
            return block_on(self.client.delete_one(&top));
        }
        block_on(async {
            let objects = self.client.tree(&top).await?;
            let marks =
                objects.iter().map(|object| &object.location).filter(|key| key.filename() == Some(SUCCESS));
            self.client.delete(&Vec::from_iter(marks.cloned())).await?;
            let mut keys = BTreeSet::from_iter(with_marker(top.clone(), 0));
            for ObjectMeta { location: key, size, .. } in objects {
                let folders =
                    successors(key.parent(), Key::parent).take_while(|folder| folder.prefix_matches(&top));
                keys.extend(folders.map(|folder| folder_marker(&folder)));
                keys.extend(with_marker(key, size));
            }
            // Some stores keep real folders, which no listing shows and which go only once they are empty.
            self.client.delete(&Vec::from_iter(keys.into_iter().rev())).await
        })
    }

    fn check_finished(&self, files: &[&str]) -> io::Result<()> {
        // An output may have folders of its own, so any folder above a file may be one.
        let mut folders = BTreeSet::new();
        for file in files {
            folders.extend(file.match_indices('/').skip(1).map(|(end, _)| &file[..end]));
        }
        for batch in Vec::from_iter(folders).chunks(REQUESTS_IN_FLIGHT) {
            block_on(try_join_all(batch.iter().map(|folder| self.check_unlocked(folder))))?;
        }
        Ok(())
    }

    fn is_interrupted(&self, output: &str) -> io::Result<bool> {
        Ok(output != "/" && block_on(abandoned_lock(&self.client, output))?.is_some())
    }

    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        let upload = S3Upload::new(self.client.clone(), path, overwrite)?;
        block_on(async {
            upload.finish_interrupted().await?;
            upload.sweep().await;
            check_vacant(self.entry(&key(path)?).await?.as_ref(), overwrite)?;
            upload.prepare().await
        })?;
        if let Some(time) = self.client.final_expiry().and_then(|time| jiff::Timestamp::try_from(time).ok()) {
            self.client.patience.warn(format!(
                "the S3 keys in the environment expire at {time}, and a job that runs longer will fail; \
                 keys from a profile's credential_process are renewed"
            ));
        }
        Ok(Box::new(upload))
    }

    fn send(&self, draft: &Draft, name: &str, file: &Path) -> io::Result<Receipt> {
        block_on(notes::send(&self.client, draft, name, file))
    }
}

#[derive(Clone)]
struct OpenObject {
    client: Arc<Client>,
    key: Key,
    listed: RemoteEntry,
}

impl reader::Fetch for OpenObject {
    async fn fetch(self, range: Range<u64>, _may_be_last: bool) -> io::Result<Bytes> {
        let if_match = Some(self.listed.version.clone()).filter(|version| version.starts_with('"'));
        let options = GetOptions { range: Some(range.into()), if_match, ..Default::default() };
        match self.client.get(&self.key, options).await {
            // Not every store heeds `If-Match`.
            Ok(Some(piece))
                if version(&piece.meta) == self.listed.version && piece.meta.size == self.listed.length =>
            {
                piece.bytes().await.map_err(explain)
            }
            // That kind stands for any failed precondition.
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => Err(reader::changed()),
        }
    }
}
