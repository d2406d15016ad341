//! From a path or a glob as the user wrote it to the places that it may name.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::path_error::{PathError, PathResult};
use super::place::FsPath;
use crate::storage::{Address, glob};

/// The path without spare slashes, and the whole address spelt so.
pub fn tidy(address: Address<'_>) -> PathResult<(PathBuf, Vec<u8>)> {
    let mut path = address.path.to_vec();
    path.dedup_by(|a, b| *a == b'/' && *b == b'/');
    if path.len() > 1 {
        path.pop_if(|last| *last == b'/');
    }
    let shown = [address.prefix, &path].concat();
    if path.is_empty() {
        return Err(PathError::refusal(&shown, "The path is empty"));
    }
    Ok((OsStr::from_bytes(&path).into(), shown))
}

/// The places that the glob `address` may stand for, in name order. They need not exist.
pub fn candidates(
    address: Address<'_>,
    place: impl Fn(Address<'_>) -> PathResult<FsPath>,
) -> PathResult<Vec<FsPath>> {
    let paths = glob::expand(address.path, &mut |folder| {
        let path = if folder.is_empty() { b"." } else { folder };
        match place(Address { path, ..address }).and_then(|folder| folder.names()) {
            Err(error) if error.is_missing() => Ok(Vec::new()),
            names => names.map_err(PathError::into_cause),
        }
    });
    let paths = paths.map_err(|error| PathError::new(&[address.prefix, address.path].concat(), error))?;
    paths.iter().map(|path| place(Address { path, ..address })).collect()
}
