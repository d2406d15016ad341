//! Writing the stand-ins into a folder.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

pub const NAMES: [&str; 4] = ["hadoop", "mapred", "yarn", "hdfs"];

/// mrjob will not start without a file of such a name.
const JAR: &str = "hadoop-streaming.jar";

/// Writes the stand-ins and a placeholder jar into `dir`, which is made if it is missing.
pub fn install(dir: &Path) -> io::Result<()> {
    NAMES.iter().try_for_each(|name| link_self(dir, name))?;
    let jar = dir.join(JAR);
    match fs::File::create_new(&jar) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        file => file.and_then(|mut file| file.write_all(b"A placeholder for streamrun's stand-ins.\n")),
    }
    .map_err(|error| naming(&jar, &error))
}

/// Makes `dir/name` a link to this program. It replaces only a link to a program of the same name, such
/// as an older copy.
pub fn link_self(dir: &Path, name: &str) -> io::Result<()> {
    let program = env::current_exe()?.canonicalize()?;
    let link = dir.join(name);
    fs::create_dir_all(dir).map_err(|error| naming(dir, &error))?;
    match fs::read_link(&link) {
        Ok(target) if target == program => return Ok(()),
        Ok(target) if target.file_name() == program.file_name() => {
            fs::remove_file(&link).map_err(|error| naming(&link, &error))?;
        }
        _ => {}
    }
    symlink(&program, &link).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => io::Error::new(
            error.kind(),
            format!("{} exists and is not a link to streamrun; choose another folder", link.display()),
        ),
        _ => naming(&link, &error),
    })
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installing_again_renews_stale_links() {
        let folder = tempfile::tempdir().unwrap();
        let (bin, program) = (folder.path().join("bin"), env::current_exe().unwrap().canonicalize().unwrap());
        install(&bin).unwrap();
        fs::remove_file(bin.join("yarn")).unwrap();
        symlink(folder.path().join(program.file_name().unwrap()), bin.join("yarn")).unwrap();
        install(&bin).unwrap();
        for name in NAMES {
            assert_eq!(fs::read_link(bin.join(name)).unwrap(), program);
        }
        assert!(bin.join(JAR).is_file());
    }

    #[test]
    fn other_files_and_links_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let bin = folder.path();
        fs::write(bin.join("hadoop"), "real").unwrap();
        symlink("hadoop", bin.join("yarn")).unwrap();
        for name in ["hadoop", "yarn"] {
            assert!(link_self(bin, name).unwrap_err().to_string().contains("not a link to streamrun"));
            assert_eq!(fs::read(bin.join(name)).unwrap(), b"real");
        }
    }
}
