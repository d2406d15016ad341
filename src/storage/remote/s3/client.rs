//! The requests of S3, each of which waits out a passing fault.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::signer::{SignedUrlOptions, Signer};
use object_store::{GetOptions, GetResult, ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use tokio::sync::{Mutex, Semaphore};

use super::builder::{self, Setup, is_region};
use super::credentials::{KeySource, Keys};
use super::errors::{explain, is_expiry, may_be_expiry};
use super::settings::BucketSettings;
use crate::storage::remote::errors::invalid;
use crate::storage::remote::patience::{Patience, Retries, is_passing};
use crate::storage::remote::watcher::Watcher;
use crate::storage::tree::if_present;

pub const REQUESTS_IN_FLIGHT: usize = 32;
/// For all of a bucket's uploads together, which bounds their memory.
pub const PIECES_IN_FLIGHT: usize = 8;
const MOST_BULK_DELETES: usize = 1000;
/// After keys could not be renewed, the old ones serve this long before the next try.
const RENEWAL_PAUSE: Duration = Duration::from_secs(10);

pub struct Client {
    setup: Arc<Setup>,
    session: Mutex<Arc<Session>>,
    pub patience: Patience,
    pub piece_slots: Semaphore,
    lacks_bulk_delete: AtomicBool,
}

/// The library, for one region and one set of keys.
pub struct Session {
    pub s3: AmazonS3,
    /// The same, but deleting with a request for each key, which every store takes.
    plain: AmazonS3,
    region: String,
    keys: Option<Keys>,
    renew_at: Option<SystemTime>,
}

impl Session {
    fn new(setup: &Setup, region: &str, keys: Option<Keys>) -> io::Result<Self> {
        let mut builder = setup.builder.clone().with_region(region);
        if let Some(Keys { id, secret, token, .. }) = &keys {
            builder = builder.with_access_key_id(id).with_secret_access_key(secret);
            builder = token.iter().fold(builder, |builder, token| builder.with_token(token));
        }
        let s3 = builder.clone().build().map_err(explain)?;
        let plain = builder.with_credentials(s3.credentials().clone()).with_disable_bulk_delete(true);
        let renew_at = keys.as_ref().filter(|_| is_renewable(setup)).and_then(Keys::renewal_time);
        Ok(Self { s3, plain: plain.build().map_err(explain)?, region: region.into(), keys, renew_at })
    }
}

fn is_renewable(setup: &Setup) -> bool {
    matches!(setup.key_source, Some(KeySource::Profile(_) | KeySource::Process(_)))
}

impl Client {
    pub fn connect(bucket: &str, settings: &BucketSettings, watcher: &Watcher) -> io::Result<Self> {
        let setup = builder::set_up(bucket, settings)?;
        let keys = setup.key_source.as_ref().map(KeySource::fetch).transpose()?;
        let session = Session::new(&setup, builder::region(settings)?, keys)?;
        let address = setup.endpoint.as_ref().map_or("Amazon", |url| url.as_str());
        let mut patience = Patience::new(&format!("s3://{bucket}"), address, &settings.properties, watcher)?;
        if let Some(limit) = settings.properties.get("fs.s3a.retry.limit") {
            patience.most_retries =
                limit.parse().map_err(|_| invalid("fs.s3a.retry.limit must be a whole number"))?;
        }
        Ok(Self {
            setup: setup.into(),
            session: Mutex::new(session.into()),
            patience,
            piece_slots: Semaphore::new(PIECES_IN_FLIGHT),
            lacks_bulk_delete: false.into(),
        })
    }

    /// When the keys run out, if nothing can renew them.
    pub fn final_expiry(&self) -> Option<SystemTime> {
        match &self.setup.key_source {
            Some(KeySource::Fixed(keys)) => keys.expires,
            _ => None,
        }
    }

    /// Makes a request that can safely be made twice.
    pub async fn call<T, F>(&self, request: impl Fn(Arc<Session>) -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let (mut retries, mut adaptations) = (Retries::default(), 0);
        loop {
            let session = self.session().await?;
            match request(session.clone()).await {
                Ok(answer) => {
                    self.patience.note_answer();
                    return Ok(answer);
                }
                Err(error) => self.recover(error, &session, &mut retries, &mut adaptations).await?,
            }
        }
    }

    /// Returns once it is time for another try, or with the error if there is to be none.
    async fn recover(
        &self,
        error: object_store::Error,
        used: &Session,
        retries: &mut Retries,
        adaptations: &mut u32,
    ) -> io::Result<()> {
        let can_renew = is_renewable(&self.setup);
        let (wants_keys, has_expired) = (can_renew && may_be_expiry(&error), can_renew && is_expiry(&error));
        let mut error = explain(error);
        let adapted = self.adapt(used, wants_keys).await;
        // Once for the region, and once for the keys.
        if matches!(adapted, Ok(true)) && *adaptations < 2 {
            *adaptations += 1;
            return Ok(());
        }
        if let Some(region) = self.setup.transport.named_region().filter(|_| error.kind() == ErrorKind::Other)
        {
            error = io::Error::other(format!("{error}; the bucket is in the region {region}"));
        }
        if let Err(cause) = adapted {
            error = io::Error::new(error.kind(), format!("{error}; {cause}"));
        }
        if has_expired && self.patience.is_trusted() {
            error = io::Error::new(ErrorKind::ResourceBusy, format!("{error}; renew the AWS profile's keys"));
        }
        self.patience.pause_after(error, retries).await
    }

    /// Takes up the region that the store has named, and new keys if they are wanted. Returns whether the session is
    /// now another than the one that was `used`.
    async fn adapt(&self, used: &Session, wants_keys: bool) -> io::Result<bool> {
        let mut session = self.session.lock().await;
        let region = self.setup.transport.named_region().filter(|name| is_region(name));
        let region = region.unwrap_or_else(|| session.region.clone());
        let keys = if wants_keys && session.keys == used.keys {
            self.fetch_keys().await?
        } else {
            session.keys.clone()
        };
        if region != session.region || keys != session.keys {
            *session = Session::new(&self.setup, &region, keys)?.into();
        }
        Ok(session.region != used.region || session.keys != used.keys)
    }

    async fn session(&self) -> io::Result<Arc<Session>> {
        let mut session = self.session.lock().await;
        if session.renew_at.is_some_and(|time| time <= SystemTime::now()) {
            // If this fails, the store says when the old keys are no good.
            let keys = self.fetch_keys().await.unwrap_or_else(|_| session.keys.clone());
            let is_stale = keys == session.keys;
            let mut next = Session::new(&self.setup, &session.region, keys)?;
            if is_stale {
                next.renew_at = Some(SystemTime::now() + RENEWAL_PAUSE);
            }
            *session = next.into();
        }
        Ok(session.clone())
    }

    async fn fetch_keys(&self) -> io::Result<Option<Keys>> {
        let setup = self.setup.clone();
        tokio::task::spawn_blocking(move || setup.key_source.as_ref().map(KeySource::fetch).transpose())
            .await?
    }

    /// The transport has read the whole answer by the time that this returns. None if there is no such object.
    pub async fn get(&self, key: &Key, options: GetOptions) -> io::Result<Option<GetResult>> {
        let options = &options;
        if_present(self.call(|session| async move { session.s3.get_opts(key, options.clone()).await }).await)
    }

    pub async fn head(&self, key: &Key) -> io::Result<Option<GetResult>> {
        self.get(key, GetOptions { head: true, ..Default::default() }).await
    }

    pub async fn read(&self, key: &Key) -> io::Result<Option<Bytes>> {
        let Some(found) = self.get(key, GetOptions::default()).await? else { return Ok(None) };
        found.bytes().await.map(Some).map_err(explain)
    }

    pub async fn put(&self, key: &Key, content: impl Into<Bytes>, mode: PutMode) -> io::Result<()> {
        let (content, mode) = (&content.into(), &mode);
        let put = |session: Arc<Session>| async move {
            session.s3.put_opts(key, content.clone().into(), mode.clone().into()).await
        };
        self.call(put).await.map(drop)
    }

    /// What starts with `prefix`, page by page. With `max_keys`, it stops at the first page that has an object.
    pub async fn list(&self, prefix: &str, mut options: PaginatedListOptions) -> io::Result<ListResult> {
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        let mut found: Option<ListResult> = None;
        loop {
            let asked = &options;
            let page =
                self.call(|session| async move { session.s3.list_paginated(prefix, asked.clone()).await });
            let page = page.await?;
            let mut all = page.result;
            if let Some(mut earlier) = found {
                earlier.objects.append(&mut all.objects);
                earlier.common_prefixes.append(&mut all.common_prefixes);
                all = earlier;
            }
            // A page may be empty and still not be the last.
            if page.page_token.is_none() || (options.max_keys.is_some() && !all.objects.is_empty()) {
                return Ok(all);
            }
            (found, options.page_token) = (Some(all), page.page_token);
        }
    }

    /// The first object whose key starts with `prefix`.
    pub async fn first(&self, prefix: &str) -> io::Result<Option<ObjectMeta>> {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        Ok(self.list(prefix, options).await?.objects.into_iter().next())
    }

    /// All the objects under `folder`, at any depth.
    pub async fn tree(&self, folder: &Key) -> io::Result<Vec<ObjectMeta>> {
        Ok(self.list(&format!("{folder}/"), PaginatedListOptions::default()).await?.objects)
    }

    pub async fn delete(&self, keys: &[Key]) -> io::Result<()> {
        for batch in keys.chunks(MOST_BULK_DELETES) {
            if batch.len() > 1 && !self.lacks_bulk_delete.load(Relaxed) {
                match self.call(|session| delete_in_bulk(session, batch.to_vec())).await {
                    Ok(()) => continue,
                    Err(error) if is_passing(&error) => return Err(error),
                    Err(_) => self.lacks_bulk_delete.store(true, Relaxed),
                }
            }
            for few in batch.chunks(REQUESTS_IN_FLIGHT) {
                try_join_all(few.iter().map(|key| self.delete_one(key))).await?;
            }
        }
        Ok(())
    }

    pub async fn delete_one(&self, key: &Key) -> io::Result<()> {
        if_present(self.call(|session| async move { session.plain.delete(key).await }).await).map(drop)
    }

    /// Whether the store says that an upload is no longer there. Not every user has the right to ask.
    pub async fn has_lost_upload(&self, key: &Key, id: &str) -> io::Result<bool> {
        // The library has no call for ListParts.
        let options = SignedUrlOptions::new().with_query([("uploadId", id), ("max-parts", "1")]);
        let session = self.session().await?;
        let url = session.s3.signed_url_opts(reqwest::Method::GET, key, Duration::from_secs(900), &options);
        let Ok(url) = url.await else { return Ok(false) };
        let holds = |body: &[u8], text: &str| memchr::memmem::find(body, text.as_bytes()).is_some();
        Ok(match self.setup.transport.get(url).await {
            Ok((200, body)) => holds(&body, "<ListPartsResult") && !holds(&body, "<Part>"),
            Ok((404, body)) => holds(&body, "NoSuchUpload"),
            _ => false,
        })
    }
}

async fn delete_in_bulk(session: Arc<Session>, keys: Vec<Key>) -> object_store::Result<()> {
    session.s3.delete_stream(stream::iter(keys).map(Ok).boxed()).map_ok(drop).try_collect().await
}
