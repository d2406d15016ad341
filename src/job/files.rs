//! The one list of the files that a job uses, each with its role.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::chains::Link;
use super::inputs::Inputs;
use super::mentions::mentions;
use super::settings::Settings;
use super::shipment::below;
use crate::storage::{LONGEST_PATH, Location, Stores, glob};

const SCRIPT_EXTENSIONS: [&str; 16] =
    ["py", "awk", "sh", "bash", "pl", "rb", "js", "mjs", "ts", "php", "sed", "jq", "R", "lua", "jl", "jar"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    WorkingDirectory,
    Input,
    Shipped,
    /// A program that a command finds on `PATH`, or the interpreter of a script.
    Installed,
    /// A file or folder that a command's words name.
    Argument,
    /// The same after a `>`.
    Written,
    /// A file or folder that a `-cmdenv` variable or a property names.
    Variable,
    Conf,
    Keep,
}

#[derive(Clone, Debug)]
pub struct UsedFile {
    pub role: FileRole,
    pub location: Location,
    /// The text that names it, for the roles that come from commands and variables.
    pub word: OsString,
}

impl UsedFile {
    /// The path by which a command names it, if that stays within the working folder.
    pub fn name_in_folder(&self) -> Option<PathBuf> {
        below(Path::new(&self.word))
    }
}

impl fmt::Display for FileRole {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::WorkingDirectory => "the working directory",
            Self::Input => "the input",
            Self::Shipped => "the shipped file",
            Self::Installed => "a stage's program",
            Self::Argument | Self::Written | Self::Variable => "a stage's file",
            Self::Conf => "the -conf file",
            Self::Keep => "the -keep folder",
        })
    }
}

impl Settings {
    /// All that the job is known to use, given its `inputs`. A shipped folder is listed with what it holds.
    pub fn files(&self, inputs: &Inputs, stores: &Stores) -> Vec<UsedFile> {
        let (job, dir) = (&self.job, &self.paths.dir);
        let mut files = self.stage_files();
        let mut add = |role, location| files.push(UsedFile { role, location, word: OsString::new() });
        add(FileRole::WorkingDirectory, Location::local(dir));
        if job.input.is_empty() {
            add(FileRole::Input, Location::local("/dev/stdin"));
        }
        for input in inputs.folders.iter().chain(inputs.files.iter().map(|file| &file.location)) {
            add(FileRole::Input, input.clone());
        }
        for shipment in &self.shipments {
            add(FileRole::Shipped, shipment.source.clone());
            // One that cannot be listed cannot be shipped either, and the job says so.
            for file in stores.walk(&shipment.source, &|_| true).unwrap_or_default() {
                add(FileRole::Shipped, file.location);
            }
        }
        for conf in job.conf.iter().chain(&job.token_cache_file) {
            add(FileRole::Conf, Location::local(dir.join(conf)));
        }
        if let Some(keep) = &job.keep {
            add(FileRole::Keep, Location::local(dir.join(keep)));
        }
        files
    }

    /// The part of [`Self::files`] that the stages' commands and variables name. The local ones exist.
    pub fn stage_files(&self) -> Vec<UsedFile> {
        self.files_of(self.processes())
    }

    /// The same for some of its stages.
    pub fn files_of<'a>(&self, links: impl Iterator<Item = &'a Link>) -> Vec<UsedFile> {
        let mut finder = Finder { settings: self, seen: HashSet::new(), files: Vec::new() };
        for word in links.flat_map(|link| link.command.words()) {
            finder.add_mentioned(word.as_bytes(), FileRole::Argument, Folders::WithSlash);
        }
        for variable in &self.cmdenv {
            let folders = if variable.name.ends_with("PATH") { Folders::Any } else { Folders::WithSlash };
            finder.add_mentioned(variable.value.as_bytes(), FileRole::Variable, folders);
        }
        for (name, value) in self.properties.iter().filter(|(_, value)| value.len() <= LONGEST_PATH) {
            if !self.is_for_later_jobs(name, value) {
                finder.add_mentioned(value, FileRole::Variable, Folders::None);
            }
        }
        finder.files
    }

    /// Whether a property of the whole flow names a part that this very job writes.
    fn is_for_later_jobs(&self, name: &str, value: &[u8]) -> bool {
        self.shared_properties.iter().any(|shared| shared == name)
            && self.paths.locate(value).is_ok_and(|file| {
                file.file_name().as_bytes().starts_with(b"part-")
                    && self.output.iter().any(|own| file.is_within(own))
            })
    }
}

/// Which folders a text is taken to name. The word `out` in an awk program is not the folder `out`, and a
/// property often names the job's own output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Folders {
    Any,
    WithSlash,
    None,
}

struct Finder<'a> {
    settings: &'a Settings,
    seen: HashSet<(Vec<u8>, bool)>,
    files: Vec<UsedFile>,
}

impl Finder<'_> {
    fn add_mentioned(&mut self, text: &[u8], role: FileRole, folders: Folders) {
        for mention in mentions(text) {
            let word = &text[mention.range];
            if word.len() <= LONGEST_PATH && self.seen.insert((word.into(), mention.is_written)) {
                self.add(word, if mention.is_written { FileRole::Written } else { role }, folders);
            }
        }
    }

    fn add(&mut self, word: &[u8], role: FileRole, folders: Folders) {
        let name = OsStr::from_bytes(word);
        let paths = self.settings.paths.local_only();
        let Ok(location) = paths.locate(word) else { return };
        let has_slash = word.contains(&b'/');
        let takes_folder = folders == Folders::Any || (folders == Folders::WithSlash && has_slash);
        match location.as_local().map(Path::metadata) {
            None if takes_folder || Some(&location) != self.settings.output.as_ref() => {
                self.push(role, location, name)
            }
            Some(Ok(found)) if found.is_file() => {
                self.add_interpreter(location.path());
                self.push(role, location, name);
            }
            Some(Ok(found)) if found.is_dir() && takes_folder => self.push(role, location, name),
            Some(Err(_)) if has_slash && glob::is_pattern(word) => {
                for found in Stores::default().glob(&Location::local(&paths.dir), word).unwrap_or_default() {
                    self.push(role, found.location, name);
                }
            }
            _ if role == FileRole::Argument && !has_slash => self.add_installed(name),
            _ => {}
        }
    }

    fn add_installed(&mut self, name: &OsStr) {
        if let Some(program) = on_path(name) {
            self.add_interpreter(&program);
            self.push(FileRole::Installed, Location::local(program), name);
        }
    }

    fn add_interpreter(&mut self, script: &Path) {
        let line = first_line(script).unwrap_or_default();
        for word in line.strip_prefix("#!").unwrap_or_default().split_whitespace().map(OsStr::new) {
            let path = self.settings.paths.dir.join(word);
            if let Some(program) = Some(path).filter(|path| path.is_file()).or_else(|| on_path(word)) {
                self.push(FileRole::Installed, Location::local(program), word);
            }
        }
    }

    fn push(&mut self, role: FileRole, location: Location, word: &OsStr) {
        self.files.push(UsedFile { role, location, word: word.into() });
    }
}

/// Whether the file is code for an interpreter, going by its name or its `#!` line.
pub fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known))
        || first_line(path).is_some_and(|line| line.starts_with("#!"))
}

pub fn is_executable(path: &Path) -> bool {
    access(path, AccessFlags::X_OK).is_ok() && path.is_file()
}

/// The program of this name on `PATH`.
pub fn on_path(name: &OsStr) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let found =
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| is_executable(path));
    std::path::absolute(found?).ok()
}

/// With its CR, if it has one.
pub fn first_line(path: &Path) -> Option<String> {
    let mut head = [0; 256];
    let length = File::open(path).ok()?.read(&mut head).ok()?;
    String::from_utf8_lossy(&head[..length]).split('\n').next().map(Into::into)
}
