//! The flags of `-resume`.

use std::path::PathBuf;

use crate::job::parse_size;
use crate::storage::user_folder;

/// How it is found out which files the stages use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ResumeWatch {
    /// Observe the stages' system calls, where the system allows it
    #[default]
    Calls,
    /// Count all that is in the folders of the job and its scripts
    Folders,
}

/// Where finished work is kept, and what may change without making it stale.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
pub struct ResumeOptions {
    /// Where -resume keeps finished work [default: $XDG_CACHE_HOME/streamrun]
    #[arg(long = "resumeDir", hide_short_help = true, value_name = "DIR", id = "resume_dir")]
    pub dir: Option<PathBuf>,
    /// How much it keeps there [default: 10G]
    #[arg(long = "resumeSize", hide_short_help = true, value_name = "SIZE", id = "resume_size", value_parser = parse_size)]
    pub size: Option<u64>,
    /// How it finds the files that stages use; folders lets them use setuid or a debugger
    #[arg(
        long = "resumeWatch",
        hide_short_help = true,
        value_name = "HOW",
        id = "resume_watch",
        default_value = "calls"
    )]
    pub watch: ResumeWatch,
    /// A variable that may change without a rerun; NAME* stands for all that start so
    #[arg(long = "resumeIgnore", hide_short_help = true, value_name = "NAME", id = "resume_ignore")]
    pub ignored_variables: Vec<String>,
}

impl ResumeOptions {
    /// None for a user who has no home.
    pub(crate) fn store_folder(&self) -> Option<PathBuf> {
        let named = self.dir.as_ref().and_then(|dir| std::path::absolute(dir).ok());
        named.or_else(|| user_folder("XDG_CACHE_HOME", ".cache"))
    }
}
