//! Unpacking `-archives`.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Component, Path};

use flate2::read::MultiGzDecoder;

use crate::format::record::malformed;

/// Unpacks `archive` into the new folder `into`. Returns false if `name` has no archive's suffix.
pub fn unpack(archive: &Path, name: &str, into: &Path) -> io::Result<bool> {
    let name = name.to_lowercase();
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    let open = || fs::create_dir(into).and_then(|()| File::open(archive)).map(BufReader::new);
    if has_suffix(&[".zip", ".jar"]) {
        // `extract` refuses members and links that lead outside.
        zip::ZipArchive::new(open()?)?.extract(into)?;
    } else if has_suffix(&[".tar.gz", ".tgz"]) {
        untar(MultiGzDecoder::new(open()?), into)?;
    } else if has_suffix(&[".tar"]) {
        untar(open()?, into)?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn untar(stream: impl Read, into: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(stream);
    for member in archive.entries()? {
        let mut member = member?;
        let path = member.path()?.into_owned();
        // A folder gets the usual mode, since a read-only one could not take its files.
        if member.header().entry_type().is_dir()
            && !path.components().any(|part| part == Component::ParentDir)
        {
            member.unpack_in(into)?;
            let made = into.join(path.strip_prefix("/").unwrap_or(&path));
            fs::set_permissions(made, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        } else if !member.unpack_in(into)? {
            return Err(malformed(format!("its member {} leads outside the folder", path.display())));
        }
    }
    // Only the end of a gzip stream shows damage.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}
