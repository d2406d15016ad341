//! The likely causes of a stage's failure, each with its cure.

use std::path::Path;

use nix::sys::signal::Signal;

use super::program::{Program, missing_env_interpreter, near_file};
use crate::error::Ending;
use crate::job::CommandLine;

const SHELL_OPERATORS: [&str; 10] = ["|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1", "2>/dev/null"];
const MEMORY: &str = "the machine or its cgroup probably ran out of memory; run fewer stages at once with -workers, \
                      or leave them more room with a smaller -memory";

pub struct Suspect<'a> {
    pub command: &'a CommandLine,
    pub program: &'a Program,
    /// Its working folder, and then the job's if that is another.
    pub folders: &'a [&'a Path],
    pub stderr: &'a [String],
}

pub fn hints(suspect: &Suspect<'_>, ending: &Ending) -> Vec<String> {
    let Suspect { command, program, folders, stderr } = *suspect;
    let said = |text: &str| stderr.iter().any(|line| line.contains(text));
    let name = Path::new(&command.program).file_name().unwrap_or_default().to_string_lossy();
    let mut hints = Vec::new();
    match *ending {
        Ending::TimedOut(_) => hints.push(
            "raise mapreduce.task.timeout (milliseconds; 0 for none), or print reporter:status:TEXT lines to stderr".into(),
        ),
        Ending::Signal(signal) if signal == Signal::SIGKILL as i32 => hints.push(format!("it was not the timeout: {MEMORY}")),
        Ending::Status(137) => hints.push(format!("137 means killed by SIGKILL, and it was not the timeout: {MEMORY}")),
        Ending::Signal(15) | Ending::Status(143) => hints.push(
            "another program sent it SIGTERM, such as a scheduler at its time or memory limit; it was not mapreduce.task.timeout".into(),
        ),
        Ending::Status(1) if name.ends_with("grep") && stderr.is_empty() => hints.push(
            "grep exits 1 when a split has no match; allow that with -D stream.non.zero.exit.is.failure=false, or filter with awk '/PATTERN/'".into(),
        ),
        Ending::Status(127) => hints.extend(folders.first().and_then(|dir| missing_env_interpreter(&dir.join(&program.path)))),
        _ => {}
    }
    if said("MemoryError") || said("Cannot allocate memory") {
        hints.push(MEMORY.into());
    }
    let is_operator =
        |word: &str| SHELL_OPERATORS.contains(&word) || (word.starts_with(['|', '>']) && !word.contains(' '));
    if let Some(operator) =
        command.args.iter().filter_map(|word| word.to_str()).find(|word| is_operator(word))
    {
        hints.push(format!(
            "no shell runs the command, so {operator} was passed as an argument; write sh -c 'A {operator} B', or chain stages with a repeated -mapper"
        ));
    }
    if program.needs_shell {
        hints.push(format!("{name} has no #! line, so sh read it; add one, such as #!/usr/bin/env python3"));
    }
    if said("ModuleNotFoundError") || said("ImportError") {
        hints.push("ship your own modules with -file or -files, so that they lie beside the script".into());
    }
    if said("\r") || said("\\r'") {
        hints.push(
            "the script or its data may have Windows line endings (CRLF); convert it with dos2unix".into(),
        );
    }
    if said("No such file") || said("cannot open") {
        hints.extend(missing_file(suspect));
    }
    hints
}

/// Explains an argument that the stage complains of, and that is no file.
fn missing_file(suspect: &Suspect<'_>) -> Option<String> {
    let start = suspect.folders.last()?;
    let is_missing = |word: &&std::ffi::OsString| {
        let text = word.to_string_lossy();
        text.contains('.')
            && !start.join(word).exists()
            && suspect.stderr.iter().any(|line| line.contains(&*text))
    };
    match suspect.command.args.iter().find(is_missing) {
        Some(word) => Some(format!("there is no {} in {}{}", word.display(), start.display(), near_file(word, suspect.folders))),
        None => (suspect.folders.len() > 1)
            .then(|| "this job ships files, so its stages run in folders that hold only those; ship the missing one with -file".into()),
    }
}
