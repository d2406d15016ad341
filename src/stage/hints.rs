//! The likely causes of a stage's failure, each with its cure.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;

use super::program::{Bundled, Program, crlf_cure, has_crlf, missing_env_interpreter, near_file};
use crate::job::is_executable;
use crate::job::{Chain, CommandLine};
use crate::messages::error::Ending;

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
        Ending::StoppedEarly => hints.push(
            "look for an error that it hides; if it is meant to stop early, add -D streamrun.stage.may.stop.early=true".into(),
        ),
        Ending::LeftRunning => hints.push("have the stage wait for its children, or end them, before it exits".into()),
        Ending::Status(137) => hints.push(format!("137 means killed by SIGKILL, and it was not the timeout: {MEMORY}")),
        Ending::Signal(15) | Ending::Status(143) => hints.push(
            "another program sent it SIGTERM, such as a scheduler at its time or memory limit; it was not mapreduce.task.timeout".into(),
        ),
        Ending::Status(1) if ends_with_grep(command) && stderr.is_empty() => hints.push(
            "grep exits 1 when a split has no match; allow that with -D stream.non.zero.exit.is.failure=false, or filter with awk '/PATTERN/'".into(),
        ),
        Ending::Status(127) => hints.extend(folders.first().and_then(|dir| missing_env_interpreter(&dir.join(&program.path)))),
        _ => {}
    }
    if said("MemoryError") || said("Cannot allocate memory") {
        hints.push(MEMORY.into());
    }
    hints.extend(
        operators(command)
            .find(|operator| !operator.is_value(folders))
            .map(|operator| shell_cure(operator.text)),
    );
    hints.extend(glued_operator(suspect).map(|operator| shell_cure(&operator.to_string())));
    if matches!(ending, Ending::Status(126 | 127)) {
        hints.extend(unrunnable_script(suspect));
    }
    if program.needs_shell {
        hints.push(format!("{name} has no #! line, so sh read it; add one, such as #!/usr/bin/env python3"));
    }
    if said("ModuleNotFoundError") || said("ImportError") {
        hints.push(
            "if the module is your own, ship it with -file or -files, so that it lies beside the script"
                .into(),
        );
    }
    if said("\\r") && !hints.iter().any(|hint| hint.contains("CRLF")) {
        hints.extend(named_files(suspect).find_map(|(word, path)| has_crlf(&path).then(|| crlf_cure(word))));
    }
    if hints.is_empty()
        && ["No such file", "cannot open", "Cannot find module", ": not found"].into_iter().any(said)
    {
        hints.extend(missing_file(suspect));
    }
    hints
}

/// Whether the exit status is that of `grep`, alone or at the end of `sh -c '... | grep'`.
fn ends_with_grep(command: &CommandLine) -> bool {
    let is_grep = |word: &OsStr| word.as_bytes().ends_with(b"grep");
    match &command.args[..] {
        [flag, script] if flag == "-c" && command.program.as_bytes().ends_with(b"sh") => {
            let script = script.to_string_lossy();
            let last = script.rsplit("| ").next().and_then(|last| last.split_whitespace().next());
            last.is_some_and(|word| is_grep(word.as_ref()))
        }
        _ => is_grep(&command.program),
    }
}

/// The operator in an argument such as `map.py|sort`, which the stage took for a file's name.
fn glued_operator(suspect: &Suspect<'_>) -> Option<char> {
    suspect.command.args.iter().filter_map(|word| word.to_str()).find_map(|word| {
        let (file, rest) = word.split_at(word.find(['|', '>', '<', ';'])?);
        let is_file = suspect.folders.iter().any(|folder| folder.join(file).is_file());
        rest.chars().next().filter(|_| is_file && suspect.stderr.iter().any(|line| line.contains(word)))
    })
}

/// Explains an argument that the stage complains of, and that is no file.
fn missing_file(suspect: &Suspect<'_>) -> Option<String> {
    let start = suspect.folders.last()?;
    let is_missing = |word: &&OsStr| {
        let text = word.to_string_lossy();
        text.contains('.')
            && !start.join(word).exists()
            && suspect.stderr.iter().any(|line| line.contains(&*text))
    };
    match suspect.command.inner_words().skip(1).find(is_missing) {
        Some(word) => Some(format!("there is no {} in {}{}", word.display(), start.display(), near_file(word, suspect.folders))),
        None => (suspect.folders.len() > 1)
            .then(|| "this job ships files, so its stages run in folders that hold only those; ship the missing one with -file".into()),
    }
}

/// The program and the arguments that are files in the stage's folder, with their paths.
fn named_files<'a>(suspect: &Suspect<'a>) -> impl Iterator<Item = (&'a OsStr, PathBuf)> {
    let Suspect { command, folders, .. } = *suspect;
    let all = [command.program.as_os_str()].into_iter().chain(command.inner_words().skip(1));
    all.filter_map(move |word| Some((word, folders.first()?.join(word)))).filter(|(_, path)| path.is_file())
}

/// Why a shell could not run a script that the command names.
fn unrunnable_script(suspect: &Suspect<'_>) -> Option<String> {
    // A shell that is reading the script puts its name before every complaint.
    let is_denied = |word: &OsStr| {
        let mut denials = suspect.stderr.iter().filter(|line| line.contains("Permission denied"));
        denials.any(|line| line.contains(&*word.to_string_lossy()))
    };
    named_files(suspect).filter(|(word, _)| **word != suspect.command.program).find_map(|(word, path)| {
        match Program::find(word, suspect.folders, &Bundled::default()) {
            Err(cause) if is_denied(word) || is_executable(&path) => {
                Some(format!("{} cannot run: {cause}", word.display()))
            }
            Err(_) => None,
            Ok(_) => missing_env_interpreter(&path),
        }
    })
}

/// A warning for each command that holds a shell's operator, which no shell has seen.
pub fn stray_operators(chain: &Chain, folder: &Path) -> Vec<String> {
    let takes_symbols = |command: &CommandLine| {
        ["tr", "test", "[", "expr", "echo", "printf"].iter().any(|name| command.program == *name)
    };
    let is_stray = |operator: &Operator<'_>| operator.joins_commands(&[folder]) || operator.redirects();
    let mut warnings = Vec::new();
    for link in chain.processes().filter(|link| !takes_symbols(&link.command)) {
        if let Some(operator) = operators(&link.command).find(is_stray) {
            warnings.push(format!("{}: {}", link.stage, shell_cure(operator.text)));
        }
    }
    warnings
}

/// An argument that a shell would have taken for its own.
struct Operator<'a> {
    text: &'a str,
    before: &'a OsStr,
    after: Option<&'a OsStr>,
}

fn operators(command: &CommandLine) -> impl Iterator<Item = Operator<'_>> {
    command.args.iter().zip(command.words()).enumerate().filter_map(|(index, (word, before))| {
        let is_operator = |word: &&str| {
            SHELL_OPERATORS.contains(word) || (word.starts_with(['|', '>']) && !word.contains(' '))
        };
        let after = command.args.get(index + 1).map(AsRef::as_ref);
        Some(Operator { text: word.to_str().filter(is_operator)?, before, after })
    })
}

impl Operator<'_> {
    fn joins_commands(&self, folders: &[&Path]) -> bool {
        let is_program = |word| Program::find(word, folders, &Bundled::default()).is_ok();
        ["|", "||", "&&"].contains(&self.text) && self.after.is_some_and(is_program)
    }

    fn redirects(&self) -> bool {
        let is_file_name = |word: &OsStr| {
            word.as_bytes().iter().any(u8::is_ascii_alphabetic) && !word.as_bytes().starts_with(b"-")
        };
        [">", ">>"].contains(&self.text) && self.after.is_some_and(is_file_name)
    }

    /// As in `cut -d '|'`.
    fn is_value(&self, folders: &[&Path]) -> bool {
        self.before.as_bytes().starts_with(b"-")
            && ["|", ";"].contains(&self.text)
            && !self.joins_commands(folders)
    }
}

fn shell_cure(operator: &str) -> String {
    format!(
        "no shell runs the command, so {operator} was passed as an argument; write sh -c 'A {operator} B', or chain stages with a repeated -mapper"
    )
}
