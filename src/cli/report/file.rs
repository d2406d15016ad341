//! Where a report goes. It appears whole, and never in place of a file that a job uses.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::job::{Inputs, Settings, list_inputs};
use crate::messages::error::Context;
use crate::{Error, Result};
use askama::Template;
use rustix::fs::{Stat, fstat, stat};
use tempfile::NamedTempFile;

use super::model::Report;
use super::page::Page;

pub struct ReportFile {
    /// As the user wrote it.
    name: PathBuf,
    /// Past any links.
    path: PathBuf,
    is_json: bool,
}

impl ReportFile {
    pub fn new(name: &Path) -> Result<Self> {
        let refuse = |cause| Err(Error::refused(format!("-report {} {cause}", name.display())));
        let is_json =
            match name.extension().map(OsStr::to_ascii_lowercase).as_ref().and_then(|end| end.to_str()) {
                Some("json") => true,
                Some("html" | "htm") => false,
                _ => return refuse("must end in .html or .json"),
            };
        if name.as_os_str().as_bytes().ends_with(b"/") || name.metadata().is_ok_and(|found| !found.is_file())
        {
            return refuse("is not a plain file");
        }
        let path = name.canonicalize().or_else(|_| std::path::absolute(name))?;
        let file = Self { name: name.into(), path, is_json };
        if file.is_among([fstat(io::stdin()), fstat(io::stdout()), fstat(io::stderr())]) {
            return refuse("is also the command's stdin, stdout or stderr; choose another name");
        }
        file.try_out().context(|| file.action())?;
        Ok(file)
    }

    pub fn refuse_if_used_by(&self, job: &Settings) -> Result<()> {
        if self.path.exists() && self.is_among(files_of(job).into_iter().map(stat)) {
            let name = self.name.display();
            return Err(Error::refused(format!("-report {name} would replace a file that the job reads")));
        }
        Ok(())
    }

    pub fn write(&self, report: &Report) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut out = BufWriter::new(self.draft()?);
            if self.is_json {
                serde_json::to_writer_pretty(&mut out, report)?;
            } else {
                Page { report }.write_into(&mut out)?;
            }
            out.write_all(b"\n")?;
            Ok(out.into_inner()?.persist(&self.path).map(drop)?)
        };
        write().context(|| self.action())
    }

    fn action(&self) -> String {
        format!("cannot write -report {}", self.name.display())
    }

    /// A rename would replace a read-only file too, so that is asked apart.
    fn try_out(&self) -> io::Result<()> {
        match std::fs::File::options().write(true).open(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => self.draft().map(drop),
        }
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let mode = self.path.metadata().map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let folder = self.path.parent().unwrap_or(&self.path);
        let draft = tempfile::Builder::new().prefix(".report-").permissions(mode).tempfile_in(folder);
        // The draft's own name would only confuse.
        draft.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            kind => kind.into(),
        })
    }

    fn is_among(&self, others: impl IntoIterator<Item = rustix::io::Result<Stat>>) -> bool {
        let is_same = |own: &Stat, other: Stat| (own.st_dev, own.st_ino) == (other.st_dev, other.st_ino);
        stat(&self.path).is_ok_and(|own| others.into_iter().flatten().any(|other| is_same(&own, other)))
    }
}

/// The local files that a job uses. An input that cannot be listed hides none of the others.
fn files_of(job: &Settings) -> Vec<PathBuf> {
    let (stores, mut inputs) = (job.stores(), Inputs::default());
    for list in &job.job.input {
        let listed =
            job.varied(|one| one.job.input = vec![list.clone()]).and_then(|one| list_inputs(&one, &stores));
        inputs.files.extend(listed.unwrap_or_default().files);
        inputs.folders.extend(job.paths.locate(list.as_bytes()));
    }
    job.files(&inputs, &stores)
        .iter()
        .filter_map(|file| file.location.as_local())
        .map(PathBuf::from)
        .collect()
}
