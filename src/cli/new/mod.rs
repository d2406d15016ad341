//! `streamrun new`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::job::shell_word;

use super::display;

const FILES: [(&str, &str); 5] = [
    ("flow.toml", include_str!("template/flow.toml")),
    ("map.py", include_str!("template/map.py")),
    ("reduce.py", include_str!("template/reduce.py")),
    ("tests/words/input", include_str!("template/tests/words/input")),
    ("tests/words/expected", include_str!("template/tests/words/expected")),
];

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "streamrun new words && streamrun test words")]
pub struct Flags {
    /// The project's folder, which is made if need be
    dir: PathBuf,
}

pub fn run(Flags { dir }: Flags) -> ExitCode {
    let paths = FILES.map(|(name, _)| dir.join(name));
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return display::fail(format_args!("{} already exists, so nothing was written", taken.display()));
    }
    for (path, (_, content)) in paths.iter().zip(FILES) {
        if let Err(error) = create(path, content) {
            return display::fail(format_args!("cannot write {}: {error}", path.display()));
        }
    }
    let written: String = paths.iter().map(|path| format!("wrote {}\n", path.display())).collect();
    let (dir, flow) = (shell_word(&dir), shell_word(dir.join("flow.toml")));
    display::print(&format!(
        "{written}\nTest it:  streamrun test {dir}\nRun it:   streamrun flow {flow} -D input=PATH -D output=DIR\n"
    ))
}

fn create(path: &Path, content: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mode = if content.starts_with("#!") { 0o777 } else { 0o666 };
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(content.as_bytes())
}
