//! Writing a test's `expected`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use super::compare::{JoinedParts, files};
use crate::job::PartNames;
use crate::storage::{Claim, OwnedDir, if_present};
use crate::sys;

/// A file stays a file, and anything else becomes a folder. The old one goes only when the new one is whole.
pub fn write_expected(expected: &Path, output: &Path, names: &[PartNames]) -> io::Result<()> {
    let expected = if_present(expected.canonicalize())?.unwrap_or_else(|| expected.into());
    let old = if_present(expected.metadata())?;
    let Claim::Owned(staging) = OwnedDir::beside(&expected)? else {
        return Err(io::Error::other("another run is writing it"));
    };
    let staged = staging.path().join("expected");
    if let Some(old) = old.as_ref().filter(|old| old.is_file()) {
        write_durably(&staged, JoinedParts::of(output, names)?)?;
        fs::set_permissions(&staged, old.permissions())?;
        return fs::rename(staged, expected);
    }
    fs::create_dir(&staged)?;
    for name in files(output)? {
        let copy = staged.join(&name);
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        write_durably(&copy, File::open(output.join(name))?)?;
    }
    if let Some(old) = old.filter(|old| old.is_dir()) {
        fs::set_permissions(&staged, old.permissions())?;
        staging.set_aside(&expected)?;
    }
    sys::rename_new(&staged, &expected)
}

fn write_durably(path: &Path, mut content: impl Read) -> io::Result<()> {
    let mut file = File::create(path)?;
    io::copy(&mut content, &mut file)?;
    file.sync_all()
}
