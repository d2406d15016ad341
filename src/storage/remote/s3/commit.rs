//! Changing many objects as one step, on a store with no rename.
//!
//! The commit takes a lock in the output, and writes into the lock all that it is going to do. Only then does it
//! touch a file. Every step of that plan can be done twice, so whoever finds a dead job's lock can finish its commit,
//! and an old output is never given up for less than the whole new one. Readers refuse a folder with a lock.

use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, PutMode, UpdateVersion};
use serde::{Deserialize, Serialize};

use super::client::{Client, REQUESTS_IN_FLIGHT};
use super::errors::explain;
use super::keys::{key_in, with_marker};
use super::multipart;
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::owner;
use crate::storage::remote::store::{COMMITTING, SUCCESS};

/// A commit renews its lock far more often.
const LOCK_EXPIRES: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
pub struct Lock<P = Plan> {
    /// The name of the draft whose files it publishes.
    pub draft: String,
    /// That of the job which does so. It differs if that job has taken over from a dead one.
    pub holder: String,
    /// None while nothing has been changed.
    pub plan: Option<P>,
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub files: Vec<Receipt>,
    /// The names and sizes of the old output's objects that no new file replaces.
    pub stale: Vec<(String, u64)>,
    pub marker: bool,
}

/// The lock's entry in a listing. Asking for a missing object needs wider rights than listing its name.
pub async fn find_lock(client: &Client, output: &str) -> io::Result<Option<ObjectMeta>> {
    let lock = key_in(output, COMMITTING)?;
    Ok(client.first(lock.as_ref()).await?.filter(|found| found.location == lock))
}

/// With the version that was read. None if there is none, or it is not one of ours.
async fn read_lock(client: &Client, output: &str) -> io::Result<Option<(Lock, ObjectMeta)>> {
    let Some(found) = client.get(&key_in(output, COMMITTING)?, GetOptions::default()).await? else {
        return Ok(None);
    };
    let version = found.meta.clone();
    Ok(serde_json::from_slice(&found.bytes().await.map_err(explain)?).ok().zip(Some(version)))
}

/// The lock that a dead job has left in `output`. Any other lock is an error.
pub async fn abandoned_lock(client: &Client, output: &str) -> io::Result<Option<(Lock, UpdateVersion)>> {
    if find_lock(client, output).await?.is_none() {
        return Ok(None);
    }
    match read_lock(client, output).await? {
        Some((lock, version))
            if owner::is_abandoned(&lock.holder, version.last_modified.timestamp_millis(), LOCK_EXPIRES) =>
        {
            Ok(Some((lock, UpdateVersion { e_tag: version.e_tag, version: None })))
        }
        Some((lock, _)) => {
            let by_hand = match lock.plan {
                None => format!("delete {COMMITTING} in the folder"),
                Some(_) => "delete the whole folder, which is incomplete".into(),
            };
            Err(io::Error::other(format!(
                "another job is publishing this output; if it has died, a job that starts on its machine or an hour \
             later finishes that, or you can {by_hand}"
            )))
        }
        None => Err(locked()),
    }
}

fn locked() -> io::Error {
    let message =
        format!("another job is publishing this output; if it has died, delete {COMMITTING} in the folder");
    io::Error::new(ErrorKind::WouldBlock, message)
}

/// One draft's commit.
pub struct Commit<'a> {
    pub client: &'a Client,
    pub draft: &'a Draft,
    /// As [`Lock::holder`].
    pub holder: &'a str,
}

impl Commit<'_> {
    pub fn key(&self, name: &str) -> io::Result<Key> {
        key_in(&self.draft.output, name)
    }

    async fn write_lock(&self, plan: Option<&Plan>, mode: PutMode) -> io::Result<()> {
        let lock = Lock { draft: self.draft.name.clone(), holder: self.holder.into(), plan };
        self.client.put(&self.key(COMMITTING)?, serde_json::to_vec(&lock)?, mode).await
    }

    /// Creates the lock, or replaces the one version of it that `mode` names.
    pub async fn take_lock(&self, plan: Option<&Plan>, mode: PutMode) -> io::Result<()> {
        let is_new = mode == PutMode::Create;
        match self.write_lock(plan, mode).await {
            // A retry can run into the lock that its first try wrote.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => match self.holds_lock().await? {
                true => Ok(()),
                false => Err(locked()),
            },
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                if error.to_string().contains("501") {
                    self.client.patience.warn(
                        "the store has no conditional put, so two jobs that publish one output at once are not \
                         kept apart; AWS_CONDITIONAL_PUT=disabled says that you know"
                            .into(),
                    );
                }
                if find_lock(self.client, &self.draft.output).await?.is_some() == is_new {
                    return Err(locked());
                }
                self.write_lock(plan, PutMode::Overwrite).await
            }
            taken => taken,
        }
    }

    /// Who is publishing this draft, if anyone is.
    pub async fn current_holder(&self) -> io::Result<Option<String>> {
        let output = &self.draft.output;
        if find_lock(self.client, output).await?.is_none() {
            return Ok(None);
        }
        let lock = read_lock(self.client, output).await?.map(|(lock, _)| lock);
        Ok(lock.filter(|lock| lock.draft == self.draft.name).map(|lock| lock.holder))
    }

    async fn holds_lock(&self) -> io::Result<bool> {
        Ok(self.current_holder().await?.as_deref() == Some(self.holder))
    }

    /// A process that was frozen for long may have lost its lock, and must not touch what later jobs have published.
    async fn check_lock(&self) -> io::Result<()> {
        if self.holds_lock().await? {
            Ok(())
        } else {
            Err(io::Error::other(format!("{COMMITTING} was taken from this job")))
        }
    }

    /// Writes `plan` into the lock, which renews it.
    pub async fn announce(&self, plan: &Plan) -> io::Result<()> {
        self.check_lock().await?;
        self.write_lock(Some(plan), PutMode::Overwrite).await
    }

    pub async fn unlock(&self) -> io::Result<()> {
        self.client.delete_one(&self.key(COMMITTING)?).await
    }

    /// Leaves the output whole, and still locked.
    pub async fn carry_out(&self, plan: &Plan) -> io::Result<()> {
        let (client, success) = (self.client, self.key(SUCCESS)?);
        let mut renewed = SystemTime::now();
        client.delete_one(&success).await?;
        let complete = async |file: &Receipt| {
            multipart::complete(client, self.draft, &self.key(&file.name)?, file).await
        };
        // A batch runs to its end, so that no request is still under way when a failure is undone.
        for batch in plan.files.chunks(REQUESTS_IN_FLIGHT) {
            // The wall clock, unlike the steady one, goes on while a machine sleeps.
            if renewed.elapsed().is_ok_and(|age| age > owner::RENEW_EVERY) {
                self.announce(plan).await?;
                renewed = SystemTime::now();
            }
            join_all(batch.iter().map(&complete)).await.into_iter().collect::<io::Result<()>>()?;
        }
        self.check_lock().await?;
        let mut stale = Vec::new();
        // Some stores keep real folders, which go only once they are empty.
        for (name, size) in plan.stale.iter().rev() {
            stale.extend(with_marker(self.key(name)?, *size));
        }
        client.delete(&stale).await?;
        if plan.marker {
            client.put(&success, "", PutMode::Overwrite).await?;
        }
        Ok(())
    }

    /// Takes back a plan that had no old output to replace.
    pub async fn undo(&self, plan: &Plan) -> io::Result<()> {
        self.client.delete_one(&self.key(SUCCESS)?).await?;
        let files = plan.files.iter().map(|file| self.key(&file.name));
        self.client.delete(&files.collect::<io::Result<Vec<_>>>()?).await
    }
}
