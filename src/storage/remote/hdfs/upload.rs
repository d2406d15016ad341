//! An output while it is being made.
//!
//! Tasks send files to the draft's private folder, under names of their own. A file that is accepted moves to
//! `output` in that folder, which the commit renames. What lost attempts sent goes with the folder.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio_util::task::AbortOnDropHandle;

use super::client::Client;
use crate::messages::error::at;
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::errors::output_exists;
use crate::storage::remote::owner::{self, DRAFT_EXPIRES};
use crate::storage::remote::patience::is_passing;
use crate::storage::remote::runtime::{self, block_on};
use crate::storage::remote::store::{SUCCESS, Upload};
use crate::sys;

// The names in a draft's folder.
const STAGED: &str = "output";
/// HDFS cannot exchange two folders, so the old output waits in here until the new one is in place.
const SET_ASIDE: &str = "old";
/// No sweep removes a folder that has this file.
const KEEP: &str = "keep";

pub async fn send(client: &Client, draft: &Draft, name: &str, file: &Path) -> io::Result<Receipt> {
    let content = File::open(file).map_err(|error| at(file.display(), error))?;
    let place = format!("{}/sent-{:016x}", draft.folder(), sys::random());
    let length = client.write(&place, Some(&content)).await?;
    Ok(Receipt { name: name.into(), length, place, pieces: Vec::new() })
}

pub struct HdfsUpload {
    client: Arc<Client>,
    draft: Draft,
    overwrite: bool,
    is_kept: AtomicBool,
    _renewing: AbortOnDropHandle<()>,
}

impl HdfsUpload {
    pub fn new(client: Arc<Client>, output: &str, overwrite: bool) -> io::Result<Self> {
        let draft = owner::new_draft(output);
        block_on(client.make_folder(&draft.folder(), 0o700))?;
        let renewed = (client.clone(), draft.folder());
        let _renewing = owner::keep_renewing(move || {
            let ((client, folder), now) = (renewed.clone(), owner::now() as u64);
            async move { client.step(client.native.set_times(&folder, now, now)).await }
        })?;
        Ok(Self { client, draft, overwrite, is_kept: false.into(), _renewing })
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.draft.folder())
    }

    /// Removes this user's abandoned drafts from beside the output.
    pub async fn sweep(&self) -> io::Result<()> {
        let (client, parent) = (&self.client, self.draft.parent());
        let siblings = match client.list(if parent.is_empty() { "/" } else { parent }).await {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
            listed => listed?,
        };
        let own_folder = self.draft.folder();
        let user = siblings.iter().find(|status| status.path == own_folder).map(|own| &own.owner);
        for sibling in siblings.iter().filter(|status| Some(&status.owner) == user) {
            let name = sibling.path.rsplit('/').next().unwrap_or_default();
            if owner::is_abandoned(name, sibling.modification_time as i64, DRAFT_EXPIRES)
                && let Err(error) = self.discard(&sibling.path).await
            {
                client.patience.warn(format!("cannot remove {}, a killed job's: {error}", sibling.path));
            }
        }
        Ok(())
    }

    /// Returns the old output that a draft's folder holds, if nothing has taken its place.
    async fn put_back(&self, folder: &str) -> io::Result<()> {
        // Once the new output has left the draft, the old one is replaced for good.
        if self.client.status(&format!("{folder}/{STAGED}")).await?.is_none() {
            return Ok(());
        }
        for old in self.client.list(&format!("{folder}/{SET_ASIDE}")).await? {
            let home = format!("{}/{}", self.draft.parent(), old.path.rsplit('/').next().unwrap_or_default());
            if self.client.status(&home).await?.is_none() {
                self.client.rename(&old.path, &home, false).await?;
            }
        }
        Ok(())
    }

    async fn discard(&self, folder: &str) -> io::Result<()> {
        self.put_back(folder).await?;
        match self.client.status(&format!("{folder}/{KEEP}")).await? {
            Some(_) => Ok(()),
            None => self.client.remove(folder).await,
        }
    }

    pub async fn prepare(&self, replaces: bool) -> io::Result<()> {
        self.client.make_folder(&self.path(STAGED), 0o777).await?;
        if !replaces {
            return Ok(());
        }
        // No rename replaces what exists, but the name node looks at the rights first.
        match self.client.rename(&self.draft.output, &self.path(STAGED), false).await {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                Err(at("the old output cannot be moved away", error))
            }
            _ => Ok(()),
        }
    }

    async fn publish(&self, marker: bool) -> io::Result<()> {
        let (client, staged, output) = (&self.client, self.path(STAGED), &self.draft.output);
        if marker {
            client.write(&format!("{staged}/{SUCCESS}"), None).await?;
        }
        let old = if self.overwrite { client.status(output).await? } else { None };
        let aside = format!("{}{}", self.path(SET_ASIDE), &output[self.draft.parent().len()..]);
        let stranded = |error: io::Error| match old.is_some() && is_passing(&error) {
            true => io::Error::other(format!("{error}; if the old output is gone, it is in {aside}")),
            false => error,
        };
        if let Some(old) = old.as_ref().filter(|old| old.isdir) {
            client.take_access(&staged, old).await?;
            client.make_folder(&self.path(SET_ASIDE), 0o700).await?;
            client.rename(output, &aside, false).await.map_err(stranded)?;
        }
        match client.rename(&staged, output, false).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(output_exists()),
            renamed => renamed.map_err(stranded),
        }
    }
}

impl Upload for HdfsUpload {
    fn draft(&self) -> &Draft {
        &self.draft
    }

    fn accept(&self, receipt: Receipt) -> io::Result<()> {
        let staged = format!("{}/{}", self.path(STAGED), receipt.name);
        block_on(async {
            if let Some((folder, _)) = staged.rsplit_once('/').filter(|_| receipt.name.contains('/')) {
                self.client.make_folder(folder, 0o777).await?;
            }
            self.client.rename(&receipt.place, &staged, true).await
        })
    }

    fn add(&self, name: &str, file: &Path) -> io::Result<()> {
        self.accept(block_on(send(&self.client, &self.draft, name, file))?)
    }

    fn keep(&self, is_kept: bool) -> io::Result<()> {
        if is_kept {
            block_on(self.client.write(&self.path(KEEP), None))?;
        }
        self.is_kept.store(is_kept, Relaxed);
        Ok(())
    }

    fn commit(self: Box<Self>, marker: bool) -> io::Result<()> {
        block_on(self.publish(marker))?;
        self.is_kept.store(false, Relaxed);
        Ok(())
    }
}

impl Drop for HdfsUpload {
    fn drop(&mut self) {
        let folder = self.draft.folder();
        runtime::clean_up(&format!("{folder} on HDFS"), async {
            self.put_back(&folder).await?;
            if self.is_kept.load(Relaxed) { Ok(()) } else { self.client.remove(&folder).await }
        });
    }
}
