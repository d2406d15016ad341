//! The files that a flow's job uses, as far as they exist before the flow runs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::bound::FlowJob;
use crate::job::{FileRole, Inputs, Settings, UsedFile, is_hidden};
use crate::messages::error::{Context, Result};
use crate::storage::{Location, Stores, glob};

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";

impl FlowJob {
    /// An input that is yet to be made hides none of the others. No store is asked unless `with_remote`.
    pub fn files(&self, with_remote: bool) -> Result<Vec<UsedFile>> {
        let (settings, stores) = (&self.settings, self.settings.stores());
        let input = |location, word: &[u8]| UsedFile {
            role: FileRole::Input,
            location,
            word: OsStr::from_bytes(word).into(),
        };
        let mut files = settings.files(&Inputs::default(), &stores);
        let start = self.rounds.as_deref().and_then(|rounds| rounds.start.clone());
        files.extend(start.map(|start| input(start, b"")));
        for list in settings.job.input.iter().map(|list| list.as_bytes()) {
            // A comma may also be part of a name.
            let mut entries = glob::split_list(list);
            entries.extend(Some(list).filter(|list| list.contains(&b',')));
            for entry in entries {
                if let Ok((base, pattern)) = settings.paths.split(entry)
                    && (with_remote || base.as_local().is_some())
                {
                    let found = matches(settings, &stores, &base, pattern)
                        .context(|| format!("cannot list -input {}", OsStr::from_bytes(entry).display()))?;
                    files.extend(found.into_iter().map(|location| input(location, entry)));
                }
            }
        }
        Ok(files)
    }
}

/// What `pattern` matches, and the files that the job reads in those that are folders.
fn matches(
    settings: &Settings,
    stores: &Stores,
    base: &Location,
    pattern: &[u8],
) -> std::io::Result<Vec<Location>> {
    let (mut locations, is_recursive) = (Vec::new(), settings.properties.is_on(RECURSIVE));
    for found in stores.glob(base, pattern)? {
        if found.is_dir {
            let is_read = |inner: &Location| {
                !is_hidden(inner.file_name())
                    && (is_recursive || inner.path().parent() == Some(found.location.path()))
            };
            locations.extend(stores.walk(&found.location, &is_read)?.into_iter().map(|file| file.location));
        }
        locations.push(found.location);
    }
    Ok(locations)
}
