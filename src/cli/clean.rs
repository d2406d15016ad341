//! `streamrun clean`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::{display, text};
use crate::flow::abandoned_scratch;
use crate::messages::error::{Context, Result};
use crate::resume::{ResumeOptions, Store};
use crate::storage::{remove_all, walk};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "streamrun clean -dryRun")]
pub struct Flags {
    /// The folder that -resume was given [default: $XDG_CACHE_HOME/streamrun]
    #[arg(long = "resumeDir", value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Say what is there, and remove nothing
    #[arg(long = "dryRun")]
    dry_run: bool,
}

pub fn run(flags: Flags) -> ExitCode {
    clean(flags).map_or_else(display::fail, |said| display::print(&said))
}

fn clean(Flags { dir, dry_run }: Flags) -> Result<String> {
    let store =
        ResumeOptions { dir, ..ResumeOptions::default() }.store_folder().map(|dir| Store::place(&dir));
    let store = store.filter(|place| place.is_dir()).map(|place| (place, "finished tasks", None));
    let scratch = abandoned_scratch(&std::env::temp_dir(), Duration::ZERO)
        .map(|(place, lock)| (place, "a failed flow's scratch outputs", Some(lock)));
    let mut said = String::new();
    for (place, what, _lock) in store.into_iter().chain(scratch) {
        let files =
            walk(&place).flatten().filter_map(|entry| entry.metadata().ok()).filter(|file| file.is_file());
        let size = text::size(files.map(|file| file.len()).sum());
        if !dry_run {
            remove_all(&place).context(|| format!("cannot remove {}", place.display()))?;
        }
        said += &format!(
            "{} {size} of {what} in {}\n",
            if dry_run { "There are" } else { "Removed" },
            place.display()
        );
    }
    Ok(if said.is_empty() { "Nothing is kept.\n".into() } else { said })
}
