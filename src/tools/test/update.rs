//! Writing a test's `expected`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::compare::{files, joined_parts};
use crate::storage::{Claim, OwnedDir};
use crate::sys;

/// A file stays a file, and anything else becomes a folder. The old one goes only when the new one is whole.
pub fn write_expected(expected: &Path, output: &Path) -> io::Result<()> {
    let expected = expected.canonicalize().unwrap_or_else(|_| expected.into());
    let Claim::Owned(staging) = OwnedDir::beside(&expected)? else {
        return Err(io::Error::other("another run is writing it"));
    };
    let staged = staging.path().join("expected");
    if expected.is_file() {
        write_durably(&staged, &joined_parts(output)?)?;
        return fs::rename(staged, expected);
    }
    fs::create_dir(&staged)?;
    for name in files(output)? {
        let copy = staged.join(&name);
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        write_durably(&copy, &fs::read(output.join(name))?)?;
    }
    if expected.is_dir() {
        staging.set_aside(&expected)?;
    }
    sys::rename_new(&staged, &expected)
}

fn write_durably(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content)?;
    file.sync_all()
}
