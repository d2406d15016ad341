//! What the user asks of Slurm.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::messages::error::{Context, Result};
use crate::storage::{Claim, Location, OwnedDir, is_scratch};

/// What the user asks of Slurm.
#[derive(Clone, Debug, Default)]
pub struct Slurm {
    pub partition: Option<String>,
    pub account: Option<String>,
    /// The limit for each element, as `sbatch --time` takes it.
    pub time: Option<String>,
    /// More words for `sbatch`, or for `srun` inside an allocation.
    pub options: Vec<OsString>,
    /// The most elements in a batch. The default depends on the CPUs.
    pub jobs: Option<usize>,
    /// Where the work folder goes, if not beside a local output or in the job's folder.
    pub work_dir: Option<PathBuf>,
}

impl Slurm {
    /// A folder that the nodes can be expected to see, for a job that starts in `dir`.
    pub(crate) fn shared_folder<'a>(&'a self, output: Option<&'a Location>, dir: &'a Path) -> &'a Path {
        // `check` keeps its outputs under $TMPDIR, which is seldom shared.
        let beside_output =
            output.and_then(|output| output.as_local()?.parent()).filter(|parent| !is_scratch(parent));
        self.work_dir.as_deref().or(beside_output).unwrap_or(dir)
    }

    /// A new private folder in the shared one.
    pub(crate) fn hidden_folder(
        &self,
        output: Option<&Location>,
        dir: &Path,
        name: &str,
    ) -> Result<OwnedDir> {
        let parent = self.shared_folder(output, dir);
        let create = || {
            fs::create_dir_all(parent)?;
            match OwnedDir::beside(&parent.canonicalize()?.join(name))? {
                Claim::Owned(folder) => Ok(folder),
                Claim::Busy => Err(io::Error::other("another job has it")),
            }
        };
        create().context(|| {
            format!("cannot make a work folder in {} (choose one with -workDir)", parent.display())
        })
    }

    /// The last value that `options` give to one such as `--exclude` or `-x`.
    pub(super) fn option(&self, long: &str, short: &str) -> Option<String> {
        let (mut words, mut value) = (self.options.iter().map(|word| word.to_string_lossy()), None);
        while let Some(word) = words.next() {
            if word == long || word == short {
                value = words.next().map(Into::into);
            } else if let Some(rest) = word.strip_prefix(&format!("{long}=")).or(word.strip_prefix(short)) {
                value = Some(rest.into());
            }
        }
        value
    }

    /// The options that change what the stages see.
    pub(crate) fn options_for_stages(&self) -> Vec<String> {
        let names = [
            "--export",
            "--export-file",
            "--get-user-env",
            "--container",
            "--container-image",
            "--container-mounts",
        ];
        names
            .iter()
            .filter_map(|name| Some(format!("{name}={}", self.option(name, &format!("{name}="))?)))
            .collect()
    }

    pub(super) fn asks_for_hold(&self) -> bool {
        self.options.iter().any(|word| word == "--hold" || word == "-H")
    }
}

/// Whether this process was started by `salloc` or `sbatch`.
pub fn is_in_allocation() -> bool {
    std::env::var_os("SLURM_JOB_ID").is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_found_in_any_spelling() {
        for words in ["--exclude=a,b", "--exclude a,b", "-xa,b --exclusive", "-x c --mem=1G -x a,b"] {
            let slurm = Slurm { options: words.split(' ').map(Into::into).collect(), ..Slurm::default() };
            assert_eq!(slurm.option("--exclude", "-x").as_deref(), Some("a,b"), "{words}");
            assert_eq!(slurm.option("--cpus-per-task", "-c"), None);
        }
    }
}
