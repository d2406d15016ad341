//! A job's HDFS paths as local ones.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::place::FsPath;
use super::root::Root;
use super::spelling;
use crate::job::is_hidden;
use crate::storage::{Address, Scheme, glob};

impl Root {
    /// The local `-input` values for one `-input` value, which is a list of globs. HDFS globs are expanded
    /// here, so that each match can be checked, and come back escaped. A `file:` path loses its scheme, and
    /// another store's URI is left as it is. A path with no scheme has the scheme `default`.
    pub(super) fn local_inputs(&self, value: &OsStr, default: Scheme) -> io::Result<Vec<OsString>> {
        let mut inputs = Vec::new();
        for entry in glob::split_list(value.as_bytes()) {
            let address = Address::parse(entry, default);
            match address.scheme {
                Scheme::S3 | Scheme::Other => inputs.push(entry.to_vec()),
                Scheme::File => inputs.push(address.path.to_vec()),
                Scheme::Hdfs => {
                    let places = self.input_places(address)?;
                    if places.is_empty() {
                        return Err(missing_input(entry, address));
                    }
                    inputs.extend(
                        places.iter().map(|place| glob::escape(self.join(place).as_os_str().as_bytes())),
                    );
                }
            }
        }
        Ok(inputs.into_iter().map(OsString::from_vec).collect())
    }

    /// The local path for `-output`, which need not exist. Other schemes are treated as in `local_inputs`.
    pub(super) fn local_output(&self, path: &OsStr, default: Scheme) -> io::Result<PathBuf> {
        self.local_path(path, default, |place| match place.parent().and_then(|_| place.status()) {
            Err(error) if !error.is_missing() => Err(error.into()),
            _ => Ok(()),
        })
    }

    /// The local path of a file, folder or archive to ship, given without its `#link`. It must exist.
    pub(super) fn local_shipped(&self, path: &OsStr, default: Scheme) -> io::Result<PathBuf> {
        self.local_path(path, default, |place| check_links(place, |_| false))
    }

    fn input_places(&self, address: Address<'_>) -> io::Result<Vec<FsPath>> {
        let is_pattern = glob::is_pattern(address.path);
        let mut places = Vec::new();
        for place in spelling::candidates(address, |address| self.place(address))? {
            if !(is_pattern && is_hidden(place.name())) && place.find()?.is_some() {
                check_links(&place, is_hidden)?;
                places.push(place);
            }
        }
        Ok(places)
    }

    fn local_path(
        &self,
        path: &OsStr,
        default: Scheme,
        check: impl Fn(&FsPath) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let address = Address::parse(path.as_bytes(), default);
        match address.scheme {
            Scheme::S3 | Scheme::Other => Ok(path.into()),
            Scheme::File => Ok(OsStr::from_bytes(address.path).into()),
            Scheme::Hdfs => {
                let place = self.place(address)?;
                check(&place)?;
                Ok(self.join(&place))
            }
        }
    }

    fn join(&self, place: &FsPath) -> PathBuf {
        self.path().join(place.path()).components().collect()
    }
}

/// Fails if `top`, or a link at any depth below it, leads out of the root.
fn check_links(top: &FsPath, is_skipped: fn(&OsStr) -> bool) -> io::Result<()> {
    let mut seen = BTreeSet::new();
    top.item()?.walk(&mut |found| {
        let item = found?;
        let is_left_out = item.place.path() != top.path() && is_skipped(item.place.name());
        Ok(!is_left_out && !item.is_file() && seen.insert(item.place.status()?.id))
    })
}

fn missing_input(entry: &[u8], address: Address<'_>) -> io::Error {
    let shown = String::from_utf8_lossy(entry);
    let mut message = if glob::is_pattern(address.path) {
        format!("Input Pattern {shown} matches 0 files (names that start with _ or . are skipped)")
    } else {
        format!("Input path does not exist: {shown}")
    };
    if address.prefix.is_empty()
        && exists_locally(address.path)
        && let Ok(local) = std::path::absolute(OsStr::from_bytes(address.path))
    {
        message += &format!(
            "\nIt exists on the local disk, but this path means HDFS. \
             Copy it there with `hadoop fs -put`, or name it as file://{}\n\
             For a script that was written for standalone Hadoop, where such paths are local, \
             run `streamrun shim DIR -standalone`, or add `-fs local`.",
            local.display()
        );
    }
    io::Error::new(ErrorKind::NotFound, message)
}

fn exists_locally(pattern: &[u8]) -> bool {
    let local = |path: &[u8]| Path::new(".").join(OsStr::from_bytes(path));
    glob::expand(pattern, &mut |folder| {
        Ok(FsPath::local(local(folder), Vec::new()).names().unwrap_or_default())
    })
    .is_ok_and(|paths| paths.iter().any(|path| local(path).exists()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;

    /// A root with glob characters in its own path, beside a file that must stay out of reach.
    fn root() -> (TempDir, Root) {
        let folder = TempDir::new().unwrap();
        let root = Root::open_at(&folder.path().join("r[1],{x}"), "ann").unwrap();
        fs::write(folder.path().join("secret"), "").unwrap();
        fs::create_dir_all(root.path().join("in/sub")).unwrap();
        for name in ["in/a", "in/b*", "in/_SUCCESS", "user/ann/mine"] {
            fs::write(root.path().join(name), "").unwrap();
        }
        (folder, root)
    }

    fn inputs(root: &Root, value: &str) -> Result<Vec<String>, String> {
        let inputs = root.local_inputs(value.as_ref(), Scheme::Hdfs).map_err(|error| error.to_string())?;
        Ok(inputs.iter().map(|input| root.respell(input.to_str().unwrap())).collect())
    }

    #[test]
    fn inputs_are_expanded_inside_the_root() {
        let (_folder, root) = root();
        assert_eq!(
            inputs(&root, "hdfs://nn:8020/in/*,mine,/{in/a,gone/b},file:///x/*,s3://b/k").unwrap(),
            ["/in/a", "/in/b\\*", "/in/sub", "/user/ann/mine", "/in/a", "/x/*", "s3://b/k"]
        );
        let local = root.local_inputs("/in/".as_ref(), Scheme::Hdfs).unwrap();
        let paths = glob::expand(local[0].as_bytes(), &mut |_| panic!("nothing is left to match")).unwrap();
        assert_eq!(paths, [root.path().join("in").as_os_str().as_bytes()]);
    }

    #[test]
    fn a_missing_input_that_exists_locally_gets_a_hint() {
        let (folder, root) = root();
        assert_eq!(inputs(&root, "/in/gone").unwrap_err(), "Input path does not exist: /in/gone");
        for name in ["secret", "sec*"] {
            let path = folder.path().join(name);
            let error = inputs(&root, path.to_str().unwrap()).unwrap_err();
            assert!(
                error.contains("-put") && error.contains(&format!("file://{}", path.display())),
                "{error}"
            );
        }
    }

    #[test]
    fn no_path_of_a_job_leads_out() {
        let (folder, root) = root();
        symlink(folder.path(), root.path().join("in/sub/out")).unwrap();
        symlink("in/sub", root.path().join("alias")).unwrap();
        for value in
            ["/../secret", "/{..,x/y}/secret", "/in", "/i*", "/alias", "/in/sub/out/secret", "/in/*/*/s*"]
        {
            assert!(inputs(&root, value).unwrap_err().contains("leads"), "{value}");
        }
        for path in ["/../new", "/in/sub/out", "/in/sub/out/new/deep", "/", ""] {
            assert!(root.local_output(path.as_ref(), Scheme::Hdfs).is_err(), "{path}");
        }
        assert!(root.local_shipped("hdfs:///in".as_ref(), Scheme::Hdfs).is_err());
        assert_eq!(
            root.local_shipped("hdfs:///in/a".as_ref(), Scheme::Hdfs).unwrap(),
            root.path().join("in/a")
        );
        assert_eq!(
            root.local_output("new/out/".as_ref(), Scheme::Hdfs).unwrap(),
            root.path().join("user/ann/new/out")
        );
        assert_eq!(root.local_output("file:/o".as_ref(), Scheme::Hdfs).unwrap(), Path::new("/o"));
    }

    #[test]
    fn messages_do_not_show_the_root() {
        let (_folder, root) = root();
        let path = root.path().display();
        assert_eq!(
            root.respell(&format!("{path}/a, file:{path}/b and {path}. Not {path}2/c")),
            format!("/a, hdfs:///b and /. Not {path}2/c")
        );
    }
}
