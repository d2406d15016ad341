//! An output while it is being made.
//!
//! Each file goes to its final key as a multipart upload, which nobody can see until the commit completes it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex};

use futures_util::future::try_join_all;
use object_store::PutMode;
use object_store::path::Path as Key;
use tokio_util::task::AbortOnDropHandle;

use super::client::{Client, REQUESTS_IN_FLIGHT};
use super::commit::{Commit, Lock, Plan, abandoned_lock};
use super::keys::key;
use super::{multipart, notes};
use crate::messages::error::at;
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::errors::output_exists;
use crate::storage::remote::owner::{self, DRAFT_EXPIRES};
use crate::storage::remote::patience::is_passing;
use crate::storage::remote::runtime::{self, block_on};
use crate::storage::remote::store::{COMMITTING, SUCCESS, Upload};
use crate::sys::sync::lock;

pub struct S3Upload {
    client: Arc<Client>,
    draft: Draft,
    overwrite: bool,
    accepted: Mutex<BTreeMap<String, Receipt>>,
    stage: Stage,
    _renewing: AbortOnDropHandle<()>,
}

/// How far the commit has come, and so what a drop must do.
enum Stage {
    Sending,
    /// It may hold the lock, but has changed no file.
    Locking,
    /// It may have begun to publish a new output, which can be taken back.
    Adding(Plan),
    /// It may have begun to replace an old output, so all must stay for a later job to finish.
    Replacing,
    /// With the ids of its uploads.
    Published(Vec<String>),
}

impl S3Upload {
    pub fn new(client: Arc<Client>, output: &str, overwrite: bool) -> io::Result<Self> {
        let draft = owner::new_draft(output);
        let renewed = (client.clone(), draft.clone());
        let _renewing = owner::keep_renewing(move || {
            let (client, draft) = renewed.clone();
            async move { notes::renew(&client, &draft).await }
        })?;
        Ok(Self { client, draft, overwrite, accepted: Mutex::default(), stage: Stage::Sending, _renewing })
    }

    fn steps(&self) -> Commit<'_> {
        Commit { client: &self.client, draft: &self.draft, holder: &self.draft.name }
    }

    /// Finishes the commit that a dead job has left half done in the output, if any.
    pub async fn finish_interrupted(&self) -> io::Result<()> {
        let (client, output) = (&*self.client, &self.draft.output);
        let Some((Lock { draft, plan, .. }, version)) = abandoned_lock(client, output).await? else {
            return Ok(());
        };
        let commit = Commit { draft: &Draft { output: output.clone(), name: draft }, ..self.steps() };
        commit.take_lock(plan.as_ref(), PutMode::Update(version)).await?;
        if let Some(plan) = plan {
            commit.carry_out(&plan).await.map_err(|error| match is_passing(&error) {
                true => unfinished(error),
                false => io::Error::other(format!(
                    "an earlier job stopped while it published this output, and that cannot be finished \
                     ({error}); {}",
                    start_afresh()
                )),
            })?;
            client
                .patience
                .warn(format!("finished publishing {output}, which an earlier job had left half done"));
        }
        commit.unlock().await
    }

    /// Tries the rights that the commit will need, with requests that no reader can notice.
    pub async fn prepare(&self) -> io::Result<()> {
        let (client, probe) = (&*self.client, self.steps().key(&self.draft.name)?);
        let lacking = |right: &str, error: io::Error| match is_passing(&error) {
            true => error,
            false => at(format!("cannot {right} here"), error),
        };
        let id =
            multipart::begin(client, &self.draft, &probe).await.map_err(|error| lacking("write", error))?;
        // With KMS, a piece needs a right of its own.
        let sent = multipart::send_piece(client, &probe, &id, 0, "probe".into()).await;
        if let Err(error) = multipart::abort(client, &probe, &id).await {
            client.patience.warn(format!("cannot abort uploads in {}: {error}", self.draft.output));
        }
        sent.map_err(|error| lacking("write", error))?;
        client.delete_one(&probe).await.map_err(|error| lacking("delete", error))?;
        notes::renew(client, &self.draft).await
    }

    /// Aborts what killed jobs have left beside the output.
    pub async fn sweep(&self) {
        let client = &*self.client;
        let swept = async {
            for (name, renewed) in notes::siblings(client, &self.draft).await? {
                if owner::is_abandoned(&name, renewed, DRAFT_EXPIRES) && !self.is_in_mid_commit(&name).await?
                {
                    notes::clear(client, &Draft { name, ..self.draft.clone() }, [].iter()).await?;
                }
            }
            Ok::<_, io::Error>(())
        };
        if let Err(error) = swept.await
            && error.kind() != ErrorKind::PermissionDenied
        {
            client
                .patience
                .warn(format!("cannot remove what a killed job left beside {}: {error}", self.draft.output));
        }
    }

    /// Such a draft's uploads are the only copy of some files.
    async fn is_in_mid_commit(&self, sibling: &str) -> io::Result<bool> {
        let client = &*self.client;
        let Some(output) = notes::output_of(client, &self.draft, sibling).await? else { return Ok(false) };
        let commit = Commit { draft: &Draft { output, name: sibling.into() }, ..self.steps() };
        Ok(commit.current_holder().await?.is_some())
    }

    async fn publish(&mut self, marker: bool) -> io::Result<()> {
        self.stage = Stage::Locking;
        self.steps().take_lock(None, PutMode::Create).await?;
        let old = self.old_objects().await?;
        let replaces = !old.is_empty();
        if replaces && !self.overwrite {
            return Err(output_exists());
        }
        let plan = self.plan(old, marker);
        if replaces {
            self.check_uploads(&plan.files).await?;
        }
        self.steps().announce(&plan).await?;
        let ids = plan.files.iter().map(|file| file.place.clone()).collect();
        match self.steps().carry_out(&plan).await {
            Err(error) if !replaces => {
                self.stage = Stage::Adding(plan);
                return Err(error);
            }
            done => {
                self.stage = Stage::Replacing;
                done.map_err(unfinished)?;
            }
        }
        self.steps().unlock().await.map_err(unfinished)?;
        self.stage = Stage::Published(ids);
        Ok(())
    }

    /// The names and sizes of what the output holds, but for the lock.
    async fn old_objects(&self) -> io::Result<Vec<(String, u64)>> {
        let folder = key(&self.draft.output)?;
        let prefix = format!("{folder}/");
        let mut old = Vec::new();
        for object in self.client.tree(&folder).await? {
            let name = object.location.as_ref().strip_prefix(&prefix).filter(|name| *name != COMMITTING);
            old.extend(name.map(|name| (name.to_owned(), object.size)));
        }
        Ok(old)
    }

    fn plan(&self, mut stale: Vec<(String, u64)>, marker: bool) -> Plan {
        let new = lock(&self.accepted);
        let marks_new_folder = |name: &str| {
            let prefix = format!("{name}/");
            new.range(prefix.clone()..).next().is_some_and(|(file, _)| file.starts_with(&prefix))
        };
        stale.retain(|(name, size)| {
            name != SUCCESS && !new.contains_key(name) && (*size > 0 || !marks_new_folder(name))
        });
        Plan { files: new.values().cloned().collect(), stale, marker }
    }

    /// A bucket's lifecycle rule may have aborted one, which must be known while the old output is whole.
    async fn check_uploads(&self, files: &[Receipt]) -> io::Result<()> {
        let check = async |file: &Receipt| {
            if self.client.has_lost_upload(&self.steps().key(&file.name)?, &file.place).await? {
                return Err(io::Error::other(format!(
                    "the upload of {} was aborted while the job ran",
                    file.name
                )));
            }
            Ok(())
        };
        for batch in files.chunks(REQUESTS_IN_FLIGHT) {
            try_join_all(batch.iter().map(&check)).await?;
        }
        Ok(())
    }

    async fn clear_up(&self) -> io::Result<()> {
        let (client, steps) = (&*self.client, self.steps());
        match &self.stage {
            Stage::Replacing => return Ok(()),
            Stage::Published(ids) => return notes::clear(client, &self.draft, ids.iter()).await,
            Stage::Locking | Stage::Adding(_) => match steps.current_holder().await? {
                Some(holder) if holder == self.draft.name => {
                    if let Stage::Adding(plan) = &self.stage {
                        steps.undo(plan).await?;
                    }
                    steps.unlock().await?;
                }
                // A job that took this one for dead is publishing its uploads.
                Some(_) => return Ok(()),
                None => {}
            },
            Stage::Sending => {}
        }
        // These are known even where there are no notes.
        let mut uploads: Vec<(Key, String)> = Vec::new();
        for file in lock(&self.accepted).values() {
            uploads.push((steps.key(&file.name)?, file.place.clone()));
        }
        for batch in uploads.chunks(REQUESTS_IN_FLIGHT) {
            try_join_all(batch.iter().map(|(key, id)| multipart::abort(client, key, id))).await?;
        }
        notes::clear(client, &self.draft, uploads.iter().map(|(_, id)| id)).await
    }
}

fn start_afresh() -> String {
    format!("delete {COMMITTING} in the folder, and run the job with -overwrite")
}

fn unfinished(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::InvalidData {
        return io::Error::other(format!("{error}; {}", start_afresh()));
    }
    let message = format!(
        "{error}; the new files are safe in the store, and the next job with this output first finishes publishing them"
    );
    io::Error::new(if is_passing(&error) { error.kind() } else { ErrorKind::Other }, message)
}

impl Upload for S3Upload {
    fn draft(&self) -> &Draft {
        &self.draft
    }

    fn accept(&self, receipt: Receipt) -> io::Result<()> {
        lock(&self.accepted).insert(receipt.name.clone(), receipt);
        Ok(())
    }

    fn add(&self, name: &str, file: &Path) -> io::Result<()> {
        self.accept(block_on(notes::send(&self.client, &self.draft, name, file))?)
    }

    fn commit(mut self: Box<Self>, marker: bool) -> io::Result<()> {
        block_on(self.publish(marker))
    }
}

impl Drop for S3Upload {
    fn drop(&mut self) {
        runtime::clean_up(
            &format!("this job's unfinished work in {} on S3", self.draft.output),
            self.clear_up(),
        );
    }
}
