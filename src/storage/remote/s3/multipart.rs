//! A file that is sent in pieces, and that nobody can see until its upload is completed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use futures_util::future::try_join;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{Attribute, Attributes, PutMultipartOptions};

use super::client::{Client, PIECES_IN_FLIGHT};
use super::keys::key_in;
use crate::messages::error::at;
use crate::storage::remote::draft::{Draft, Receipt};
use crate::storage::remote::owner;
use crate::storage::remote::patience::is_passing;
use crate::storage::tree::if_present;

const SMALLEST_PIECE: u64 = 8 << 20;
const MOST_PIECES: u64 = 10_000;

/// The metadata by which an object is known to have come from a draft.
fn origin() -> Attribute {
    Attribute::Metadata("streamrun-draft".into())
}

/// Returns the id of a new upload.
pub async fn begin(client: &Client, draft: &Draft, key: &Key) -> io::Result<String> {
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

/// Sends `file` for `name` in the draft's output. `note` gets the upload's key and id while the pieces go.
pub async fn send(
    client: &Client,
    draft: &Draft,
    name: &str,
    file: &Path,
    note: impl AsyncFnOnce(&Key, &str) -> io::Result<()>,
) -> io::Result<Receipt> {
    let key = &key_in(&draft.output, name)?;
    let file = File::open(file).map_err(|error| at(file.display(), error))?;
    let length = file.metadata()?.len();
    let piece_size = SMALLEST_PIECE.max(length.div_ceil(MOST_PIECES));
    let id = begin(client, draft, key).await?;
    let send_next = async |index: u64| {
        let _slot = client.piece_slots.acquire().await.map_err(io::Error::other)?;
        let start = index * piece_size;
        let mut piece = vec![0; piece_size.min(length - start) as usize];
        file.read_exact_at(&mut piece, start)?;
        Ok::<_, io::Error>((index, send_piece(client, key, &id, index, piece.into()).await?))
    };
    let indices = stream::iter(0..length.div_ceil(piece_size).max(1));
    let sent = indices.map(send_next).buffer_unordered(PIECES_IN_FLIGHT).try_collect::<BTreeMap<_, _>>();
    match try_join(note(key, &id), sent).await {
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

/// Sends one file to `path`, and completes it.
pub async fn put(client: &Client, path: &str, file: &Path) -> io::Result<()> {
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    let (draft, key) = (owner::new_draft(folder), key_in(folder, name)?);
    let receipt = send(client, &draft, name, file, async |_, _| Ok(())).await?;
    let completed = complete(client, &draft, &key, &receipt).await;
    if completed.as_ref().is_err_and(|error| !is_passing(error)) {
        let _ = abort(client, &key, &receipt.place).await;
    }
    completed
}

/// Makes an upload the object `key`. This can be done twice. `InvalidData` means that the upload is used up.
pub async fn complete(client: &Client, draft: &Draft, key: &Key, receipt: &Receipt) -> io::Result<()> {
    let pieces = || receipt.pieces.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
    let completed = client
        .call(|session| async move { session.s3.complete_multipart(key, &receipt.place, pieces()).await });
    let refusal = match completed.await {
        Err(error) if is_passing(&error) => return Err(error),
        answer => answer.err(),
    };
    // The answer proves nothing. A store may forget an upload as soon as it is completed, and S3 may report success
    // but keep what another request did to the key after the upload began.
    let found = match client.head(key).await {
        Err(error) if refusal.is_none() && error.kind() == ErrorKind::PermissionDenied => return Ok(()),
        found => found?.filter(|found| found.meta.size == receipt.length),
    };
    let is_ours = found
        .is_some_and(|found| found.attributes.get(&origin()).is_some_and(|name| name.as_ref() == draft.name));
    let overtaken =
        || io::Error::new(ErrorKind::InvalidData, "another has written or deleted it while this job ran");
    if is_ours { Ok(()) } else { Err(at(&receipt.name, refusal.unwrap_or_else(overtaken))) }
}

pub async fn abort(client: &Client, key: &Key, id: &String) -> io::Result<()> {
    if_present(client.call(|session| async move { session.s3.abort_multipart(key, id).await }).await)
        .map(drop)
}
