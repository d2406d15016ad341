//! One bucket, as a store.

use std::collections::BTreeSet;
use std::env;
use std::io::{self, Read};
use std::iter::successors;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use tokio::sync::Semaphore;

use super::client;
use super::errors::explain;
use super::keys::{delete, folder_marker, key, with_marker};
use super::settings::BucketSettings;
use super::upload::{PARTS_IN_FLIGHT, S3Upload};
use crate::storage::remote::errors::invalid;
use crate::storage::remote::properties::StoreProperties;
use crate::storage::remote::reader;
use crate::storage::remote::runtime::block_on;
use crate::storage::remote::store::{RemoteEntry, SUCCESS, Store, Upload};

pub struct Bucket {
    client: AmazonS3,
    part_slots: Arc<Semaphore>,
}

impl Bucket {
    pub fn connect(name: &str, job: &[(String, String)]) -> io::Result<Self> {
        if name.trim_matches('.').is_empty() {
            return Err(invalid("the URL names no bucket"));
        }
        let variables = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let settings = BucketSettings::new(name, StoreProperties::load(job)?, variables)?;
        let client = client::build(name, &settings)?;
        Ok(Self { client, part_slots: Arc::new(Semaphore::new(PARTS_IN_FLIGHT)) })
    }

    async fn head(&self, key: &Key) -> io::Result<Option<ObjectMeta>> {
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        match self.client.head(key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => other.map(Some).map_err(explain),
        }
    }

    async fn is_folder(&self, key: &Key) -> io::Result<bool> {
        let prefix = (!key.as_ref().is_empty()).then(|| format!("{key}/"));
        let mut options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        loop {
            let page =
                self.client.list_paginated(prefix.as_deref(), options.clone()).await.map_err(explain)?;
            let found = prefix.is_none() || !page.result.objects.is_empty();
            // A page may be empty and still not be the last.
            if found || page.page_token.is_none() {
                return Ok(found);
            }
            options.page_token = page.page_token;
        }
    }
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
        let key = key(path)?;
        block_on(async {
            match self.head(&key).await? {
                Some(object) if object.size > 0 => Ok(Some(file_entry(&object))),
                // Some tools and stores stand an empty object in for a folder.
                _ if self.is_folder(&key).await? => Ok(Some(folder_entry(&key))),
                empty => Ok(empty.as_ref().map(file_entry)),
            }
        })
    }

    fn list(&self, path: &str) -> io::Result<Vec<RemoteEntry>> {
        let key = key(path)?;
        let listing = block_on(async { self.client.list_with_delimiter(Some(&key)).await.map_err(explain) })?;
        // A folder's own marker, `name/`, is listed as if it were `name`.
        let files = listing.objects.iter().filter(|object| object.location != key).map(file_entry);
        Ok(listing.common_prefixes.iter().map(folder_entry).chain(files).collect())
    }

    fn open_listed(
        &self,
        path: &str,
        listed: &RemoteEntry,
        wanted: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        let object = OpenObject { client: self.client.clone(), key: key(path)?, listed: listed.clone() };
        reader::open(object, listed.length, wanted)
    }

    fn put(&self, path: &str, file: &Path) -> io::Result<()> {
        let upload = S3Upload::new(self.client.clone(), self.part_slots.clone(), key(path)?, true);
        block_on(upload.put_alone(file))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        let marker = folder_marker(&key(path)?);
        block_on(async { self.client.put(&marker, PutPayload::new()).await.map(drop).map_err(explain) })
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let top = key(path)?;
        if self.stat(path)?.is_some_and(|found| !found.is_dir) {
            return block_on(delete(&self.client, vec![top]));
        }
        block_on(async {
            let listing = self.client.list(Some(&top)).map_ok(|object| (object.location, object.size));
            let objects: Vec<(Key, u64)> = listing.try_collect().await.map_err(explain)?;
            let marks = objects.iter().map(|(key, _)| key).filter(|key| key.filename() == Some(SUCCESS));
            delete(&self.client, marks.cloned().collect()).await?;
            let mut keys = BTreeSet::from_iter(with_marker(top.clone(), 0));
            for (key, size) in objects {
                let folders =
                    successors(key.parent(), Key::parent).take_while(|folder| folder.prefix_matches(&top));
                keys.extend(folders.map(|folder| folder_marker(&folder)));
                keys.extend(with_marker(key, size));
            }
            // Some stores keep real folders, which no listing shows and which go only once they are empty.
            delete(&self.client, keys.into_iter().rev().collect()).await
        })
    }

    fn begin(&self, path: &str, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(S3Upload::new(self.client.clone(), self.part_slots.clone(), key(path)?, overwrite)))
    }
}

#[derive(Clone)]
struct OpenObject {
    client: AmazonS3,
    key: Key,
    listed: RemoteEntry,
}

impl reader::Fetch for OpenObject {
    async fn fetch(self, range: Range<u64>) -> io::Result<Bytes> {
        use object_store::Error::{NotFound, Precondition};
        let if_match = Some(self.listed.version.clone()).filter(|version| version.starts_with('"'));
        let options = GetOptions { range: Some(range.into()), if_match, ..Default::default() };
        match self.client.get_opts(&self.key, options).await {
            // Not every store heeds `If-Match`.
            Ok(piece)
                if version(&piece.meta) == self.listed.version && piece.meta.size == self.listed.length =>
            {
                piece.bytes().await.map_err(explain)
            }
            Ok(_) | Err(NotFound { .. } | Precondition { .. }) => Err(reader::changed()),
            Err(error) => Err(explain(error)),
        }
    }
}
