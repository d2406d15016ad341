//! Finding and aborting the uploads that will never be completed.
//!
//! S3 does not say which job began an upload, and bills for it until it is aborted. So whoever begins one leaves a
//! note of it in the draft's folder. The draft's owner goes through the notes at its end, or a later job if the owner
//! was killed. A user who may write only inside the output goes without notes.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::Path;

use futures_util::future::try_join_all;
use object_store::PutMode;
use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;

use super::client::{Client, REQUESTS_IN_FLIGHT};
use super::keys::{folder_marker, key, key_in};
use super::multipart;
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::owner::DRAFT_PREFIX;

/// In the draft's folder. It holds the output's path, and its time is the owner's last sign of life.
const OWNER: &str = "owner";
const NOTE_PREFIX: &str = "upload-";

fn note_name(id: &str) -> String {
    format!("{NOTE_PREFIX}{}", &blake3::hash(id.as_bytes()).to_hex()[..32])
}

async fn write_note(client: &Client, draft: &Draft, name: &str, text: String) -> io::Result<()> {
    match client.put(&key_in(&draft.folder(), name)?, text, PutMode::Overwrite).await {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        written => written,
    }
}

pub async fn renew(client: &Client, draft: &Draft) -> io::Result<()> {
    write_note(client, draft, OWNER, draft.output.clone()).await
}

pub async fn send(client: &Client, draft: &Draft, name: &str, file: &Path) -> io::Result<Receipt> {
    let note =
        async |key: &Key, id: &str| write_note(client, draft, &note_name(id), format!("{id}\n{key}")).await;
    multipart::send(client, draft, name, file, note).await
}

/// Aborts the draft's uploads, but for the ids that are `settled`, and removes its folder.
pub async fn clear(client: &Client, draft: &Draft, settled: impl Iterator<Item = &String>) -> io::Result<()> {
    let settled: HashSet<_> = settled.map(|id| note_name(id)).collect();
    let folder = key(&draft.folder())?;
    let notes: Vec<_> = match client.tree(&folder).await {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
        listed => listed?.into_iter().map(|object| object.location).filter(|key| *key != folder).collect(),
    };
    if notes.is_empty() {
        return Ok(());
    }
    let is_open = |note: &&Key| {
        note.filename().is_some_and(|name| name.starts_with(NOTE_PREFIX) && !settled.contains(name))
    };
    for batch in Vec::from_iter(notes.iter().filter(is_open)).chunks(REQUESTS_IN_FLIGHT) {
        try_join_all(batch.iter().map(|note| abort_noted(client, note))).await?;
    }
    client.delete(&notes).await?;
    // Some stores keep real folders.
    client.delete_one(&folder_marker(&folder)).await
}

async fn abort_noted(client: &Client, note: &Key) -> io::Result<()> {
    let text = client.read(note).await?.unwrap_or_default();
    match String::from_utf8_lossy(&text).split_once('\n') {
        Some((id, path)) => multipart::abort(client, &key(path)?, &id.into()).await,
        None => Ok(()),
    }
}

/// The names of the drafts beside this one, each with its last sign of life in milliseconds since 1970.
pub async fn siblings(client: &Client, draft: &Draft) -> io::Result<BTreeMap<String, i64>> {
    let prefix = format!("{}/{DRAFT_PREFIX}", draft.parent());
    let options = PaginatedListOptions { delimiter: Some("/".into()), ..Default::default() };
    let mut found = BTreeMap::new();
    for folder in client.list(&prefix[1..], options).await?.common_prefixes {
        // `owner` sorts before the notes. A straggler's note may have outlived it.
        if let Some((name, first)) = folder.filename().zip(client.first(&format!("{folder}/")).await?) {
            found.insert(name.into(), first.last_modified.timestamp_millis());
        }
    }
    Ok(found)
}

/// The output of the draft that is called `name` and lies beside this one, if that is still known.
pub async fn output_of(client: &Client, draft: &Draft, name: &str) -> io::Result<Option<String>> {
    let text = client.read(&key_in(draft.parent(), &format!("{name}/{OWNER}"))?).await?;
    Ok(text.map(|text| String::from_utf8_lossy(&text).into()))
}
