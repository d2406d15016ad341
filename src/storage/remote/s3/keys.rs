//! The keys of objects.

use std::io;

use object_store::path::Path as Key;

use crate::storage::remote::errors::invalid;

pub fn key(path: &str) -> io::Result<Key> {
    Key::parse(path).map_err(|error| invalid(error.to_string()))
}
