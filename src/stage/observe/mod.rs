//! Observing which files a stage's processes use.
//!
//! An observed stage starts as `streamrun task observe`, which sets up a tracer and then becomes the stage. The
//! tracer writes each note before the call goes on, so the notes are whole as soon as the stage has ended.

mod path_state;
mod sighting;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

pub use path_state::{Access, FileStamp, PathState, is_fleeting};
use sighting::NoteTaker;
pub use sighting::Sighting;

use super::process::retry_while_busy;
use crate::storage::create_private;
use crate::sys::{self, sync::lock};

/// The notes on some processes.
pub struct Observation<'a> {
    /// The `streamrun` command, and a folder for the notes. None if no process is to be observed.
    means: Option<(&'a Path, &'a Path)>,
    /// One for each process that was started.
    notes: Mutex<Vec<Option<PathBuf>>>,
}

impl<'a> Observation<'a> {
    pub fn new(means: Option<(&'a Path, &'a Path)>) -> Self {
        Self { means, notes: Mutex::default() }
    }

    /// A command that runs `program` under the name `arg0`, observed if that can be done.
    pub(super) fn command(&self, program: &Path, arg0: &OsStr) -> Option<Command> {
        let observed = self.means.and_then(|(streamrun, folder)| {
            let notes = folder.join(format!("notes-{:016x}", sys::random()));
            create_private(&notes).ok()?;
            let mut command = Command::new(streamrun);
            command.arg0("streamrun").args(OBSERVE).args([&notes, program]).arg(arg0);
            Some((command, notes))
        });
        let (command, notes) = observed.unzip();
        lock(&self.notes).push(notes);
        command
    }

    pub fn has_processes(&self) -> bool {
        !lock(&self.notes).is_empty()
    }

    /// What each of the processes did. None unless all were seen throughout.
    pub fn sightings(&self) -> Option<Vec<Vec<Sighting>>> {
        let read = |notes: &Option<PathBuf>| {
            let text = fs::read(notes.as_ref()?).ok()?;
            let all: Vec<Sighting> =
                serde_json::Deserializer::from_slice(&text).into_iter().collect::<Result<_, _>>().ok()?;
            matches!(all.first(), Some(Sighting::Began)).then_some(all)
        };
        lock(&self.notes).iter().map(read).collect()
    }
}

impl Drop for Observation<'_> {
    fn drop(&mut self) {
        for notes in lock(&self.notes).iter().flatten() {
            let _ = fs::remove_file(notes);
        }
    }
}

/// The arguments that ask the `streamrun` command for [`become_observed`].
pub const OBSERVE: [&str; 2] = ["task", "observe"];

/// Takes the file for the notes, the program, its name and its arguments. It returns only if that cannot start.
pub fn become_observed(words: &[OsString]) -> io::Error {
    let [notes, program, name, args @ ..] = words else { return io::ErrorKind::InvalidInput.into() };
    // If the kernel refuses, the notes stay empty and the stage runs all the same.
    let _ = File::options().append(true).open(notes).and_then(|notes| sys::trace_self(NoteTaker::new(notes)));
    let Err(error) =
        retry_while_busy::<Infallible>(|| Err(Command::new(program).arg0(name).args(args).exec()));
    error
}
