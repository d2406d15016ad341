//! The keys of objects, and deleting them.

use std::io;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::path::Path as Key;
use object_store::{Error, ObjectStore};

use super::errors::explain;
use crate::storage::remote::errors::invalid;

pub fn key(path: &str) -> io::Result<Key> {
    Key::parse(path).map_err(|error| invalid(error.to_string()))
}

/// The empty object `name/`, which stands for a folder. A listing shows it as `name`.
pub fn folder_marker(folder: &Key) -> Key {
    folder.clone().join("")
}

/// The keys to delete for what a listing showed with this `size`, since an empty object may be a marker.
pub fn with_marker(key: Key, size: u64) -> impl Iterator<Item = Key> {
    let marker = (size == 0).then(|| folder_marker(&key));
    std::iter::once(key).chain(marker)
}

pub async fn delete(client: &AmazonS3, keys: Vec<Key>) -> io::Result<()> {
    client.delete_stream(stream::iter(keys).map(Ok).boxed()).map(unless_gone).try_collect().await
}

pub fn unless_gone<T>(removal: Result<T, Error>) -> io::Result<()> {
    match removal {
        Ok(_) | Err(Error::NotFound { .. }) => Ok(()),
        Err(error) => Err(explain(error)),
    }
}
