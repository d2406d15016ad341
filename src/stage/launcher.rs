//! All that a job's stages need in order to start, worked out once.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use super::hints::{Suspect, hints};
use super::observe::Observation;
use super::program::{Bundled, Program};
use super::variables::{self, Variables};
use super::workdirs::{Lease, Workdirs};
use crate::job::FileRole;
use crate::job::is_executable;
use crate::job::{Link, Properties, Settings};
use crate::messages::error::{Ending, Error, Result, StageFailure};
use crate::messages::events::Phase;
use crate::storage::{Stores, is_scratch};

/// How much of a script is searched for the variables that it reads.
const LONGEST_SCRIPT: u64 = 1 << 20;

pub struct Launcher {
    pub(super) settings: Arc<Settings>,
    /// By the first word of their commands.
    programs: HashMap<OsString, Program>,
    workdirs: Option<Workdirs>,
    /// The job's properties, and then what overrides them in each phase.
    exported: Variables,
    overrides: HashMap<Phase, Variables>,
    /// What the user should hear before the job runs.
    pub warning: Option<String>,
    mentions_side_folder: OnceLock<bool>,
}

impl Launcher {
    /// Ships the files and finds every program. `properties` are the job's, with those that streamrun provides.
    pub fn new(
        settings: Arc<Settings>,
        properties: &Properties,
        stores: &Stores,
        bundled: &Bundled,
    ) -> Result<Self> {
        let needs_folders = !settings.shipments.is_empty() || settings.hdfs_root.is_some();
        let workdirs = needs_folders.then(|| Workdirs::new(&settings, stores)).transpose()?;
        let lease = workdirs.as_ref().map(Workdirs::lease).transpose()?;
        let folders: Vec<&Path> =
            lease.iter().map(Lease::path).chain([settings.paths.dir.as_path()]).collect();
        let mut programs = HashMap::new();
        for link in settings.processes() {
            let word = &link.command.program;
            if let Some(workdirs) = &workdirs {
                workdirs.make_runnable(&folders[0].join(word));
            }
            if !programs.contains_key(word) {
                let found = Program::find(shipped_copy(word, &settings).unwrap_or(word), &folders, bundled);
                programs.insert(
                    word.clone(),
                    found.map_err(|cause| failure(link, "", Ending::NotStarted(cause)))?,
                );
            }
        }
        drop(lease);

        let mut exported = variables::export(properties.iter());
        let warning = variables::fit(&mut exported).map(|name| {
            format!(
                "properties such as {} are too long for the stages' environment, and are cut there",
                name.display()
            )
        });
        let overrides = [Phase::Map, Phase::Reduce].map(|phase| {
            let lists =
                ["mapred.child.env", &format!("mapreduce.{phase}.env")].map(|name| properties.bytes(name));
            let cmdenv =
                settings.cmdenv.iter().map(|variable| (variable.name.clone().into(), variable.value.clone()));
            let mut variables = lists.into_iter().flat_map(variables::from_list).chain(cmdenv).collect();
            variables::fit(&mut variables);
            (phase, variables)
        });
        Ok(Self {
            settings,
            programs,
            workdirs,
            exported,
            overrides: overrides.into(),
            warning,
            mentions_side_folder: OnceLock::new(),
        })
    }

    /// The command for `link`, with the folder that it must keep while it runs.
    pub(super) fn command(
        &self,
        link: &Link,
        phase: Phase,
        task: &Variables,
        observation: Option<&Observation<'_>>,
    ) -> Result<(Command, Option<Lease<'_>>)> {
        let program = self.program(link)?;
        let lease = self.workdirs.as_ref().map(Workdirs::lease).transpose()?;
        let start = &self.settings.paths.dir;
        let folder = lease.as_ref().map_or(start.as_path(), Lease::path);
        let path = folder.join(&program.path);
        let executable = if program.needs_shell { Path::new("/bin/sh") } else { &path };
        let name = program.arg0.as_deref().unwrap_or(executable.as_os_str());
        let mut command =
            observation.and_then(|observation| observation.command(executable, name)).unwrap_or_else(|| {
                let mut command = Command::new(executable);
                command.arg0(name);
                command
            });
        command.args(program.needs_shell.then_some(&path));
        for word in &link.command.args {
            // No link inside the private folder can stand for a file above it.
            let is_above =
                lease.is_some() && word.as_bytes().starts_with(b"../") && start.join(word).is_file();
            command.arg(if is_above { start.join(word).into() } else { word.clone() });
        }

        if lease.is_some() || self.settings.job.dir.is_some() {
            command.current_dir(folder).env("PWD", folder);
            let temporary = std::env::temp_dir();
            if temporary.is_relative() {
                command.envs(std::path::absolute(temporary).map(|whole| ("TMPDIR", whole)));
            }
        }
        let variables =
            self.exported.iter().chain(task).chain(self.overrides.get(&phase).into_iter().flatten());
        command.envs(variables.map(|(name, value)| (name, value)));
        Ok((command, lease))
    }

    /// Calls `look` with a working folder such as a stage gets.
    pub fn in_working_folder<T>(&self, look: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let lease = self.workdirs.as_ref().map(Workdirs::lease).transpose()?;
        look(lease.as_ref().map_or(&self.settings.paths.dir, Lease::path))
    }

    /// How a later run will know a path that a stage has used: from the working folder, if that is a private one.
    /// None for the rest of the scratch space.
    pub fn lasting_path(&self, path: &Path) -> Option<PathBuf> {
        let private = self.workdirs.as_ref().and_then(|workdirs| workdirs.name_in_folder(path));
        private.or_else(|| (!is_scratch(path)).then(|| path.into()))
    }

    /// Whether `name` is set by `-cmdenv` or the like, so that its value may be anything of the user's.
    pub(super) fn is_set_by_user(&self, name: &str, phase: Phase) -> bool {
        self.overrides.get(&phase).into_iter().flatten().any(|(known, _)| known == name)
    }

    /// The text of the job's commands, and of the scripts that they name or that are shipped.
    pub(super) fn source_text(&self) -> Vec<u8> {
        let mut text = Vec::new();
        for word in self.settings.processes().flat_map(|link| link.command.words()) {
            text.extend([word.as_bytes(), b" "].concat());
        }
        let named = self.settings.stage_files().into_iter().filter(|file| file.role == FileRole::Argument);
        let shipped = self.settings.shipments.iter().map(|shipment| shipment.source.clone());
        for file in named.map(|file| file.location).chain(shipped) {
            if let Some(path) = file.as_local().filter(|path| path.is_file()) {
                let _ = File::open(path).and_then(|file| file.take(LONGEST_SCRIPT).read_to_end(&mut text));
            }
        }
        text
    }

    pub(super) fn may_write_side_files(&self) -> bool {
        let is_mentioned = || {
            let text = self.source_text();
            [b"output_dir", b"output.dir"].iter().any(|name| memchr::memmem::find(&text, *name).is_some())
        };
        *self.mentions_side_folder.get_or_init(is_mentioned)
    }

    pub fn program(&self, link: &Link) -> Result<&Program> {
        self.programs
            .get(&link.command.program)
            .ok_or_else(|| Error::Failed(format!("the job has no {}", link.stage)))
    }

    /// The failure of a process that ran in `folder`, with the likely causes.
    pub(super) fn explain(
        &self,
        link: &Link,
        folder: Option<&Path>,
        input: &str,
        ending: Ending,
        stderr: Vec<String>,
    ) -> Error {
        let folders: Vec<&Path> = folder.into_iter().chain([self.settings.paths.dir.as_path()]).collect();
        let suspect =
            |program| Suspect { command: &link.command, program, folders: &folders, stderr: &stderr };
        let hints = self.program(link).map(|program| hints(&suspect(program), &ending)).unwrap_or_default();
        StageFailure { hints, stderr, ..failure(link, input, ending) }.into()
    }
}

/// The name of the shipped copy of a program that is given by its local path and has no run bit there.
fn shipped_copy<'a>(word: &OsStr, settings: &'a Settings) -> Option<&'a OsStr> {
    let path = settings.paths.dir.join(word).canonicalize().ok().filter(|path| !is_executable(path))?;
    let is_it = |source: &Path| source.canonicalize().is_ok_and(|real| real == path);
    let mut files = settings.shipments.iter().filter(|shipment| !shipment.is_archive);
    let shipment = files.find(|shipment| shipment.source.as_local().is_some_and(is_it))?;
    matches!(word.as_bytes(), [b'/', ..] | [b'.', b'.', b'/', ..]).then(|| shipment.name.as_ref())
}

pub(super) fn failure(link: &Link, input: &str, ending: Ending) -> StageFailure {
    let (stage, command) = (link.stage.clone(), link.command.to_string());
    StageFailure {
        stage,
        command,
        input: input.into(),
        ending,
        stderr: Vec::new(),
        hints: Vec::new(),
        diagnosis: None,
    }
}
