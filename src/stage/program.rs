//! Finding a stage's program, and saying why it cannot run before anything starts.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::job::{first_line, is_executable, on_path};
use crate::job::{flag_for_class, is_class_name, shell_word};
use crate::messages::error::{Error, did_you_mean};

/// The programs behind `bundled:NAME`: one executable that picks by its `argv[0]`.
#[derive(Clone, Debug, Default)]
pub struct Bundled {
    /// If None, the `streamrun` on `PATH`.
    pub executable: Option<PathBuf>,
    /// If empty, names are not checked beforehand.
    pub names: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// Relative if it is in the stage's working folder.
    pub path: PathBuf,
    pub arg0: Option<OsString>,
    /// It has no `#!` line, so `sh` reads it, as under Java.
    pub needs_shell: bool,
}

impl Program {
    /// Looks in each of `folders`, the first being the working one, and then on `PATH`. The error is the cause.
    pub fn find(word: &OsStr, folders: &[&Path], bundled: &Bundled) -> Result<Self, String> {
        if let Some(name) = word.to_str().and_then(|word| word.strip_prefix("bundled:")) {
            return bundled.find(name);
        }
        let near = folders.iter().map(|folder| folder.join(word)).find(|path| path.is_file());
        let is_bare = !word.as_bytes().contains(&b'/');
        let path = match (&near, is_bare.then(|| on_path(word))) {
            (Some(path), _) if is_executable(path) => path.clone(),
            (_, Some(Some(path))) => path,
            (Some(path), _) if crate::sys::is_noexec(path) => {
                return Err(format!(
                    "{} is on a file system that is mounted noexec; for a shipped file, set TMPDIR to another",
                    path.display()
                ));
            }
            (Some(_), _) => {
                return Err(format!(
                    "it has no run bit; run chmod +x {}, or ship it with -file",
                    shell_word(word)
                ));
            }
            (None, _) if folders.iter().any(|folder| folder.join(word).is_dir()) => {
                return Err(format!("{} is a folder, not a program", word.display()));
            }
            (None, _) => return Err(not_found(word, folders, bundled)),
        };
        let needs_shell = inspect(&path, word, folders)?;
        let inside = folders
            .first()
            .filter(|_| Path::new(word).is_relative())
            .and_then(|dir| path.strip_prefix(dir).ok());
        Ok(Self { path: inside.unwrap_or(&path).into(), arg0: None, needs_shell })
    }
}

impl Bundled {
    /// The `streamrun` command, which a cluster's nodes need.
    pub(crate) fn command(&self) -> Result<PathBuf, Error> {
        let unknown =
            || Error::refused("a cluster needs the streamrun command; set Engine::bundled.executable");
        self.executable.clone().ok_or_else(unknown)
    }

    fn find(&self, name: &str) -> Result<Program, String> {
        if !self.names.is_empty() && !self.names.iter().any(|known| known == name) {
            let near = did_you_mean(name, &self.names);
            return Err(format!("there is no bundled program {name} (`streamrun mappers` lists them){near}"));
        }
        let executable = self.executable.clone().or_else(|| on_path("streamrun".as_ref()));
        let path =
            executable.ok_or("bundled programs are part of the streamrun command, which is not on PATH")?;
        Ok(Program { path, arg0: Some(name.into()), needs_shell: false })
    }
}

/// `; did you mean X?`, among the neighbours that `word` would have in `folders`.
pub fn near_file(word: &OsStr, folders: &[&Path]) -> String {
    let entries =
        folders.iter().filter_map(|folder| folder.join(word).parent()?.read_dir().ok()).flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    did_you_mean(&Path::new(word).file_name().unwrap_or(word).to_string_lossy(), names)
}

fn not_found(word: &OsStr, folders: &[&Path], bundled: &Bundled) -> String {
    let name = word.to_string_lossy();
    let base = name.trim_start_matches("./");
    let advice = if is_class_name(&name) {
        format!(
            "; streamrun runs no Java, and this is not one of its built-in classes{}",
            flag_for_class(&name)
        )
    } else if bundled.names.iter().any(|known| known == base) {
        format!("; write bundled:{base}, or run `streamrun mappers .` first")
    } else if name.contains(['|', '>', '<', ';', '&']) {
        "; no shell runs the command, so write sh -c 'A | B', or chain stages with a repeated -mapper".into()
    } else if name.contains('=') {
        "; no shell runs the command, so set variables with -cmdenv".into()
    } else {
        Some(python3_advice(&name))
            .filter(|advice| !advice.is_empty())
            .unwrap_or_else(|| near_file(word, folders))
    };
    let shipped = if folders.len() > 1 { "among the shipped files, " } else { "" };
    let start = folders.last().unwrap_or(&Path::new(".")).display();
    match name.as_bytes() {
        [b'/', ..] => format!("{name} was not found{advice}"),
        _ if name.contains('/') => format!("{name} was not found {shipped}in {start}{advice}"),
        _ => format!("{name} was not found {shipped}in {start} or on PATH{advice}"),
    }
}

fn python3_advice(interpreter: &str) -> String {
    let is_old_name = ["python", "python2"].contains(&interpreter.rsplit('/').next().unwrap_or_default());
    if is_old_name && on_path("python3".as_ref()).is_some() {
        "; this machine has python3, so name that".into()
    } else {
        String::new()
    }
}

/// Checks a script's first line. Returns whether it is a script that has no `#!` line.
fn inspect(path: &Path, word: &OsStr, folders: &[&Path]) -> Result<bool, String> {
    let mut head = Vec::with_capacity(256);
    if File::open(path).and_then(|file| file.take(256).read_to_end(&mut head)).is_err() {
        return Ok(false);
    }
    let name = word.display();
    let text = String::from_utf8_lossy(&head);
    let line = text.split('\n').next().unwrap_or_default();
    if line.starts_with("\u{feff}#!") {
        return Err(format!("{name} has a byte-order mark before its #! line; save it as UTF-8 without one"));
    }
    let Some(rest) = line.strip_prefix("#!") else {
        let is_text = !head.contains(&0);
        return match path.extension().and_then(OsStr::to_str) {
            Some("py") if is_text => {
                Err(format!("{name} has no #! line; make its first line #!/usr/bin/env python3"))
            }
            _ => Ok(is_text),
        };
    };
    if line.ends_with('\r') {
        return Err(crlf_cure(word));
    }
    match rest.split_whitespace().next() {
        Some(interpreter) if interpreter.starts_with('/') && !Path::new(interpreter).exists() => {
            Err(format!(
                "the interpreter {interpreter} in the #! line of {name} does not exist; change that line{}",
                python3_advice(interpreter)
            ))
        }
        Some(interpreter) if !folders.iter().any(|folder| folder.join(interpreter).exists()) => Err(format!(
            "the interpreter {interpreter} in the #! line of {name} is not sought on PATH; write #!/usr/bin/env {interpreter}"
        )),
        _ => Ok(false),
    }
}

pub fn has_crlf(path: &Path) -> bool {
    first_line(path).is_some_and(|line| line.ends_with('\r'))
}

pub fn crlf_cure(script: &OsStr) -> String {
    let (name, quoted) = (script.display(), shell_word(script));
    format!(
        "{name} has Windows line endings (CRLF); convert it with dos2unix {quoted}, or sed -i 's/\\r$//' {quoted}"
    )
}

/// Why `#!/usr/bin/env NAME` in `path` gave status 127, if NAME is indeed missing.
pub fn missing_env_interpreter(path: &Path) -> Option<String> {
    let line = first_line(path)?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    words.next().filter(|program| program.ends_with("/env"))?;
    let words: Vec<_> = words.collect();
    let name = *words.iter().find(|word| !word.starts_with('-'))?;
    if cfg!(target_os = "linux") && words.len() > 1 && words[0] == name {
        let words = words.join(" ");
        return Some(format!(
            "env takes `{words}` in the #! line for one name; write #!/usr/bin/env -S {words}"
        ));
    }
    on_path(name.as_ref()).is_none().then(|| {
        format!(
            "the interpreter {name} in its #! line is not on PATH; change that line{}",
            python3_advice(name)
        )
    })
}
