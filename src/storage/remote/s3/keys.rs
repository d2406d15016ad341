//! The keys of objects.

use std::io;

use object_store::path::Path as Key;

use crate::storage::remote::errors::invalid;

pub fn key(path: &str) -> io::Result<Key> {
    Key::parse(path).map_err(|error| invalid(error.to_string()))
}

/// The key of `name`, a relative path, in the folder at `path`.
pub fn key_in(path: &str, name: &str) -> io::Result<Key> {
    key(&format!("{path}/{name}"))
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
