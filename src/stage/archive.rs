//! Unpacking `-archives`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path};

use flate2::read::MultiGzDecoder;

use crate::format::record::malformed;
use crate::storage::LONGEST_PATH;

/// Unpacks `archive` into the new folder `into`. Returns false if `name` has no archive's suffix.
pub fn unpack(archive: &Path, name: &str, into: &Path) -> io::Result<bool> {
    let name = name.to_lowercase();
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    let open = || fs::create_dir(into).and_then(|()| File::open(archive)).map(BufReader::new);
    if has_suffix(&[".zip", ".jar"]) {
        unzip(open()?, into)?;
    } else if has_suffix(&[".tar.gz", ".tgz"]) {
        untar(MultiGzDecoder::new(open()?), into)?;
    } else if has_suffix(&[".tar"]) {
        untar(open()?, into)?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// A link may lead anywhere, as a virtualenv's `python` does. Links are made last, so nothing is written through one.
fn unzip(stream: impl Read + Seek, into: &Path) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(stream)?;
    let mut links = Vec::new();
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        let Some(name) = member.enclosed_name() else {
            return Err(malformed(format!("its member {} leads outside the folder", member.name()?)));
        };
        let path = into.join(name);
        if member.is_dir() {
            fs::create_dir_all(path)?;
            continue;
        }
        fs::create_dir_all(path.parent().unwrap_or(into))?;
        if member.is_symlink() {
            let mut target = Vec::new();
            (&mut member).take(LONGEST_PATH as u64).read_to_end(&mut target)?;
            links.push((OsString::from_vec(target), path));
        } else {
            let mut file = File::create(path)?;
            io::copy(&mut member, &mut file)?;
            if let Some(mode) = member.unix_mode() {
                file.set_permissions(PermissionsExt::from_mode(mode & 0o777 | 0o600))?;
            }
        }
    }
    links.into_iter().try_for_each(|(target, path)| symlink(target, path))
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
            fs::set_permissions(made, PermissionsExt::from_mode(0o755))?;
        } else if !member.unpack_in(into)? {
            return Err(malformed(format!("its member {} leads outside the folder", path.display())));
        }
    }
    // Only the end of a gzip stream shows damage.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use tempfile::TempDir;
    use zip::write::SimpleFileOptions;

    use super::*;

    /// Unpacks a zip of these links and then these programs as `into`, beside an empty folder `outside`.
    fn unzipped(links: &[(&str, &str)], programs: &[&str]) -> (TempDir, io::Result<bool>) {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("outside")).unwrap();
        let path = folder.path().join("a.zip");
        let mut archive = zip::ZipWriter::new(File::create(&path).unwrap());
        for (name, target) in links {
            archive.add_symlink(*name, *target, SimpleFileOptions::default()).unwrap();
        }
        for name in programs {
            archive.start_file(*name, SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
            archive.write_all(b"text").unwrap();
        }
        archive.finish().unwrap();
        let unpacked = unpack(&path, "a.zip", &folder.path().join("into"));
        (folder, unpacked)
    }

    #[test]
    fn a_zipped_virtualenv_keeps_its_links_and_run_bits() {
        let (folder, unpacked) =
            unzipped(&[("bin/python", "/usr/bin/python3"), ("lib64", "lib")], &["lib/tool"]);
        assert!(unpacked.unwrap());
        let into = folder.path().join("into");
        assert_eq!(into.join("bin/python").read_link().unwrap(), Path::new("/usr/bin/python3"));
        assert_eq!(into.join("lib64/tool").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    }

    #[test]
    fn nothing_is_written_outside() {
        let link = ("way", "../outside");
        for (folder, unpacked) in [
            unzipped(&[link], &["way/file"]),
            unzipped(&[link, ("way/link", "anything")], &[]),
            unzipped(&[], &["../outside/file"]),
        ] {
            assert!(unpacked.is_err());
            assert_eq!(folder.path().join("outside").read_dir().unwrap().count(), 0);
        }
    }
}
