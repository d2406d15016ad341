//! Writing the stand-ins into a folder.

use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use super::site;
use crate::storage::if_present;

pub const NAMES: [&str; 4] = ["hadoop", "mapred", "yarn", "hdfs"];

/// The release whose behaviour the stand-ins have.
pub const HADOOP_VERSION: &str = "3.5.0";

/// mrjob will not start without a file of such a name.
const JAR: &str = "hadoop-streaming.jar";
const PLACEHOLDER: &str = "A placeholder for streamrun's stand-ins.\n";
const STANDALONE_SITE: &str = "\
<?xml version=\"1.0\"?>
<!-- Written by `streamrun shim -standalone`: a path with no scheme is local. -->
<configuration>
  <property><name>fs.defaultFS</name><value>file:///</value></property>
</configuration>
";

/// Writes the stand-ins into `dir`, which is made if it is missing, and the files that scripts look for into
/// its `HADOOP_HOME`.
pub fn install(dir: &Path, is_standalone: bool) -> io::Result<()> {
    NAMES.iter().try_for_each(|name| link_self(dir, name))?;
    write_if_missing(&dir.join(JAR), PLACEHOLDER)?;
    let home = site::home_of(dir)?;
    set_mode(&home, is_standalone)?;
    for jar in ["tools/lib/hadoop-streaming", "mapreduce/hadoop-mapreduce-examples"] {
        match write_if_missing(&home.join(format!("share/hadoop/{jar}-{HADOOP_VERSION}.jar")), PLACEHOLDER) {
            // A user may own a `bin` and not its parent. The stand-ins run a jar that does not exist.
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => {}
            written => written?,
        }
    }
    Ok(())
}

/// Writes or removes the site file of standalone mode. Anybody else's is left as it is.
fn set_mode(home: &Path, is_standalone: bool) -> io::Result<()> {
    let file = site::folder_in(home).join(site::CORE_SITE);
    let found = if_present(fs::read(&file)).map_err(|error| naming(&file, &error))?;
    match (found.map(|text| text == STANDALONE_SITE.as_bytes()), is_standalone) {
        (None, true) => write_if_missing(&file, STANDALONE_SITE),
        (Some(true), false) => fs::remove_file(&file),
        (Some(false), true) if !site::is_standalone(&file)? => Err(io::Error::other(format!(
            "{} exists; for standalone mode, set fs.defaultFS to file:/// in it",
            file.display()
        ))),
        _ => Ok(()),
    }
}

fn write_if_missing(path: &Path, text: &str) -> io::Result<()> {
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        match fs::File::create_new(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            file => file?.write_all(text.as_bytes()),
        }
    };
    write().map_err(|error| naming(path, &error))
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
        install(&bin, false).unwrap();
        fs::remove_file(bin.join("yarn")).unwrap();
        symlink(folder.path().join(program.file_name().unwrap()), bin.join("yarn")).unwrap();
        install(&bin, false).unwrap();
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
