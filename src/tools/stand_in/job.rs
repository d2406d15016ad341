//! A job that was written for HDFS, as one that runs on the root.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::root::Root;
use super::site;
use crate::job::{Job, Resolved, Settings, Unqualified, shipments};
use crate::messages::error::{Context, Error, Result};
use crate::storage::{Address, Claim, OwnedDir, Scheme, glob};
use crate::sys;

impl Root {
    /// A hidden folder for one job. It is in the root, which every task that runs file commands must reach.
    pub fn job_folder(&self) -> Result<OwnedDir> {
        loop {
            let claim = OwnedDir::beside(&self.path().join(format!("job-{:016x}", sys::random())));
            if let Claim::Owned(folder) = claim.context(|| "cannot write in the root of HDFS".into())? {
                return Ok(folder);
            }
        }
    }

    /// The job that was `typed`, with every path that means HDFS leading into the root.
    pub fn localize(&self, typed: &Job, folder: &OwnedDir) -> Result<Settings> {
        let mut resolved = Resolved::of(typed)?;
        let mut job = resolved.job.clone();
        let Some(output) = job.output.take().filter(|_| !job.input.is_empty()) else {
            return Err(Error::refused("-input and -output are required"));
        };
        let default = site::default_scheme(&resolved.properties)?;
        if default == Scheme::File {
            resolved.properties.set("fs.defaultFS", site::STANDALONE);
        }
        let (properties, local) = (&resolved.properties, resolved.paths.local_only());
        let other_default =
            properties.given("fs.defaultFS").filter(|_| !matches!(default, Scheme::Hdfs | Scheme::File));
        let vet = |path: &[u8]| match other_default {
            Some(url) if Address::parse(path, Scheme::Hdfs).prefix.is_empty() => {
                Err(Error::refused(format!(
                    "under the stand-ins a path with no scheme is on HDFS or local, so -fs or fs.defaultFS cannot be {}; \
                 write {} as a whole URL, such as s3://bucket/data",
                    String::from_utf8_lossy(url),
                    String::from_utf8_lossy(path)
                )))
            }
            _ => Ok(()),
        };

        let shipments = shipments(&job, properties, &local.dir, |path, unqualified| {
            if unqualified == Unqualified::OnDefaultFileSystem {
                vet(path)?;
            } else if Address::parse(path, Scheme::File).scheme != Scheme::Hdfs {
                return local.locate(path);
            }
            let found = self
                .local_shipped(OsStr::from_bytes(path), default)
                .context(|| "cannot ship a file".into())?;
            local.locate(found.as_os_str().as_bytes())
        })?;
        for list in std::mem::take(&mut job.input) {
            glob::split_list(list.as_bytes()).into_iter().try_for_each(vet)?;
            job.input.extend(self.local_inputs(&list, default)?);
        }
        if job.input.is_empty() {
            return Err(Error::refused("-input names no path"));
        }
        vet(output.as_bytes())?;
        job.output =
            Some(self.local_output(&output, default).context(|| "cannot use -output".into())?.into());

        Settings::new(Resolved {
            job,
            paths: local,
            shipments,
            hdfs_root: Some(self.path().into()),
            shared_output: Some(folder.path().join("output").into()),
            ..resolved
        })
    }
}
