//! Sending files as uploads that nobody can see yet, and aborting the ones that will never be completed.
//!
//! S3 does not say which job began an upload, and bills for it until it is aborted. So whoever begins one leaves a
//! note of it in the draft's folder. The draft's owner goes through the notes at its end, or a later job if the owner
//! was killed. A user who may write only inside the output goes without notes.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use futures_util::future::{try_join, try_join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::list::PaginatedListOptions;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{Attribute, Attributes, PutMode, PutMultipartOptions};

use super::client::{Client, PIECES_IN_FLIGHT, REQUESTS_IN_FLIGHT};
use super::keys::{folder_marker, key, key_in};
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::errors::at;
use crate::storage::remote::owner::DRAFT_PREFIX;
use crate::storage::remote::patience::is_passing;
use crate::storage::tree::if_present;

/// In the draft's folder. It holds the output's path, and its time is the owner's last sign of life.
const OWNER: &str = "owner";
const NOTE_PREFIX: &str = "upload-";
const SMALLEST_PIECE: u64 = 8 << 20;
const MOST_PIECES: u64 = 10_000;

/// The metadata by which an object is known to have come from a draft.
fn origin() -> Attribute {
    Attribute::Metadata("streamrun-draft".into())
}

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

/// Returns the id of a new upload.
pub async fn begin_upload(client: &Client, draft: &Draft, key: &Key) -> io::Result<String> {
    let attributes = Attributes::from_iter([(origin(), draft.name.clone())]);
    let options = &PutMultipartOptions { attributes, ..Default::default() };
    client.call(|session| async move { session.s3.create_multipart_opts(key, options.clone()).await }).await
}

pub async fn send_piece(
    client: &Client,
    key: &Key,
    id: &String,
    index: u64,
    piece: Bytes,
) -> io::Result<String> {
    let piece = &piece;
    let sent = client.call(|session| async move {
        session.s3.put_part(key, id, index as usize, piece.clone().into()).await
    });
    Ok(sent.await?.content_id)
}

/// Sends `file` to `key`, which the receipt calls `name`.
pub async fn send(client: &Client, draft: &Draft, key: &Key, name: &str, file: &Path) -> io::Result<Receipt> {
    let file = File::open(file).map_err(|error| at(&file.to_string_lossy(), error))?;
    let length = file.metadata()?.len();
    let piece_size = SMALLEST_PIECE.max(length.div_ceil(MOST_PIECES));
    let id = begin_upload(client, draft, key).await?;
    let send_next = async |index: u64| {
        let _slot = client.piece_slots.acquire().await.map_err(io::Error::other)?;
        let start = index * piece_size;
        let mut piece = vec![0; piece_size.min(length - start) as usize];
        file.read_exact_at(&mut piece, start)?;
        Ok::<_, io::Error>((index, send_piece(client, key, &id, index, piece.into()).await?))
    };
    let indices = stream::iter(0..length.div_ceil(piece_size).max(1));
    let sent = indices.map(send_next).buffer_unordered(PIECES_IN_FLIGHT).try_collect::<BTreeMap<_, _>>();
    match try_join(write_note(client, draft, &note_name(&id), format!("{id}\n{key}")), sent).await {
        Ok(((), tags)) => {
            Ok(Receipt { name: name.into(), length, place: id, pieces: tags.into_values().collect() })
        }
        Err(error) => {
            if !is_passing(&error) {
                let _ = abort(client, key, &id).await;
            }
            Err(error)
        }
    }
}

/// Makes an upload the object `key`. This can be done twice.
pub async fn complete(client: &Client, draft: &Draft, key: &Key, receipt: &Receipt) -> io::Result<()> {
    let pieces = || receipt.pieces.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
    let completed = client
        .call(|session| async move { session.s3.complete_multipart(key, &receipt.place, pieces()).await });
    let Err(error) = completed.await else { return Ok(()) };
    if is_passing(&error) {
        return Err(error);
    }
    // A store may forget an upload as soon as it is completed.
    let found = client.head(key).await?.filter(|found| found.meta.size == receipt.length);
    let is_ours = found
        .is_some_and(|found| found.attributes.get(&origin()).is_some_and(|name| name.as_ref() == draft.name));
    if is_ours { Ok(()) } else { Err(at(&receipt.name, error)) }
}

pub async fn abort(client: &Client, key: &Key, id: &String) -> io::Result<()> {
    if_present(client.call(|session| async move { session.s3.abort_multipart(key, id).await }).await)
        .map(drop)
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
        Some((id, path)) => abort(client, &key(path)?, &id.into()).await,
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
