//! Bringing Hadoop's finished output into the staged output.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use super::client::Client;
use super::folders::literal;
use super::names::FETCHED;
use crate::engine::blocking;
use crate::engine::commit::{OrderedStdout, SentFile, Staging};
use crate::format::output::OutputFormat;
use crate::job::Settings;
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Error, Result};
use crate::storage::remote::{Receipt, SUCCESS};
use crate::storage::{Stores, if_present};

/// Each batch starts a JVM, and lies in `$TMPDIR` until it has been passed on.
const LARGEST_BATCH: u64 = 4 << 30;
const MOST_FILES_IN_BATCH: usize = 500;

pub struct Delivery {
    pub settings: Arc<Settings>,
    pub stores: Arc<Stores>,
    pub staging: Staging,
    /// If there is no `-output`.
    pub stdout: Option<OrderedStdout>,
}

impl Delivery {
    pub fn has_output(&self) -> bool {
        self.settings.output_format != OutputFormat::Null
    }

    /// Renames the files in `folder`, which lies in the output's draft.
    pub fn rename(&self, folder: &str) -> Result<()> {
        let folder = self.settings.paths.locate(folder.as_bytes())?;
        let files = self.stores.walk(&folder, &|_| true).context(|| format!("cannot list {folder}"))?;
        for file in files {
            let place = file.location.path();
            let name = place.strip_prefix(folder.path()).unwrap_or(place).to_string_lossy();
            if let Some(name) = self.final_name(&name) {
                let receipt = Receipt {
                    name,
                    length: file.length,
                    place: place.to_string_lossy().into(),
                    pieces: Vec::new(),
                };
                self.staging.accept_sent(SentFile { receipt, digest: None })?;
            }
        }
        Ok(())
    }

    /// Copies the output off the cluster: straight to a local output's disk, and otherwise a few files at a time.
    pub async fn fetch(self: &Arc<Self>, client: &Client<'_>, counters: &Counters) -> Result<()> {
        let (output, landing) = (client.folders.output(), self.staging.work_dir().join(FETCHED));
        // Hadoop takes a local path for a URL, so it is given a plain one.
        symlink(&landing, client.local.join(FETCHED))?;
        let is_local = self.settings.output.as_ref().is_some_and(|output| output.as_local().is_some());
        let room = LARGEST_BATCH.min(free_space(self.staging.work_dir())? / 2);
        let written = counters.get("File Output Format Counters", "Bytes Written");
        let batches = if is_local || written.is_some_and(|bytes| bytes as u64 <= room) {
            vec![vec![output]]
        } else {
            batches(&client.fs(&["-stat", "%b %n", &format!("{output}/*")]).await?, &output, room)?
        };
        for batch in batches {
            let is_whole = batch == [client.folders.output()];
            let into = if is_whole { FETCHED.into() } else { format!("{FETCHED}/output") };
            fs::create_dir_all(self.staging.work_dir().join(&into))?;
            let words = ["-get"].into_iter().chain(batch.iter().map(String::as_str)).chain([into.as_str()]);
            client.fs(&Vec::from_iter(words)).await?;
            let (this, fetched) = (self.clone(), landing.join("output"));
            blocking(move || this.pass_on(&fetched)).await?;
        }
        Ok(())
    }

    fn pass_on(&self, fetched: &Path) -> Result<()> {
        if_present(fs::remove_file(fetched.join(SUCCESS)))?;
        for entry in fs::read_dir(fetched)?.collect::<io::Result<Vec<_>>>()? {
            if let Some(name) = entry.file_name().to_str().and_then(|name| self.final_name(name)) {
                fs::rename(entry.path(), fetched.join(name))?;
            }
        }
        if let Some(stdout) = &self.stdout {
            stdout.print_parts(fetched, &self.settings.part_names)?;
        }
        self.staging.accept_side_files(fetched)
    }

    /// What the job calls one of Hadoop's files. None for `_SUCCESS`, which the commit writes itself.
    fn final_name(&self, name: &str) -> Option<String> {
        let Some(rest) = name.strip_prefix("part-").filter(|rest| !rest.contains('/')) else {
            return (name != SUCCESS).then(|| name.into());
        };
        let (number, suffix) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        Some(self.settings.part_names.name(number, self.settings.reducers == 0, "", suffix))
    }
}

#[allow(clippy::useless_conversion, reason = "the types are narrower on some systems")]
fn free_space(folder: &Path) -> io::Result<u64> {
    let disk = nix::sys::statvfs::statvfs(folder)?;
    Ok(u64::from(disk.blocks_available()).saturating_mul(u64::from(disk.fragment_size())))
}

/// Groups the files of a `listing` of sizes and names, in order, into batches of at most `room` bytes or of one file.
fn batches(listing: &str, folder: &str, room: u64) -> Result<Vec<Vec<String>>> {
    let mut files = Vec::new();
    for line in listing.lines() {
        let file = line.split_once(' ').and_then(|(size, name)| Some((name, size.parse::<u64>().ok()?)));
        files.push(
            file.ok_or_else(|| Error::Failed(format!("cannot make sense of {line:?} in Hadoop's listing")))?,
        );
    }
    files.sort_unstable();
    let (mut batches, mut filled) = (Vec::<Vec<String>>::new(), 0);
    for (name, size) in files {
        let pattern = format!("{folder}/{}", literal(name));
        match batches.last_mut().filter(|batch| filled + size <= room && batch.len() < MOST_FILES_IN_BATCH) {
            Some(batch) => batch.push(pattern),
            None => {
                batches.push(vec![pattern]);
                filled = 0;
            }
        }
        filled += size;
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_keep_the_order_and_fit_the_room() {
        let found = batches("6 part-1\n4 part-0\n30 part-2\n1 z [a]\n", "out", 10).unwrap();
        assert_eq!(found, [vec!["out/part-0", "out/part-1"], vec!["out/part-2"], vec![r"out/z \[a\]"]]);
    }
}
