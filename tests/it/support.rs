//! A temporary folder in which tests run the real binary.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const STREAMRUN: &str = env!("CARGO_BIN_EXE_streamrun");

/// Checks the generated end of a page, from the first heading of `tables` on. With `UPDATE_DOCS` set, it writes it.
#[track_caller]
pub fn assert_page_ends_with(name: &str, tables: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    let page = fs::read_to_string(&path).unwrap();
    let heading = tables.lines().find(|line| line.starts_with('#')).unwrap();
    let (prose, found) = page.split_at(page.find(&format!("\n{heading}\n")).unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, format!("{prose}{tables}")).unwrap();
    }
    assert!(found == tables, "{name} is out of date; run UPDATE_DOCS=1 cargo test --test it the_manual_has");
}

/// Holds `work`, where commands run, and `tmp`, their `TMPDIR`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> Self {
        let root = TempDir::with_prefix_in("streamrun-test-", parent).unwrap();
        for folder in ["work", "tmp", "bin"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        std::os::unix::fs::symlink(STREAMRUN, root.path().join("bin/streamrun")).unwrap();
        Self(root)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub fn tmp(&self) -> PathBuf {
        self.0.path().join("tmp")
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes an executable `sh` script.
    pub fn script(&self, name: &str, body: &str) -> &Self {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    /// The names in a folder, sorted.
    pub fn names(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    /// A command that runs in the sandbox, with `streamrun` on its PATH and no stdin.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:{}", self.0.path().join("bin").display(), std::env::var("PATH").unwrap());
        command
            .current_dir(self.path(""))
            .env("TMPDIR", self.tmp())
            .env("XDG_CACHE_HOME", self.0.path().join("cache"))
            .env("XDG_STATE_HOME", self.0.path().join("state"))
            .env("PATH", path)
            .env_remove("RUST_LOG")
            .stdin(Stdio::null());
        command
    }

    /// Runs a shell line, such as `streamrun -mapper cat < in`.
    pub fn sh(&self, line: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", line]))
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        let ran = self.succeeds();
        assert_eq!(ran.stdout, expected, "stderr: {}", ran.stderr);
        ran
    }

    /// Its stderr holds each of `parts`.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stderr.contains(part), "no {part:?} in: {}", self.stderr);
        }
        self
    }

    /// It exited with status 1, and its stderr holds each of `parts`.
    #[track_caller]
    pub fn fails(self, parts: &[&str]) -> Self {
        assert_eq!(self.code, Some(1), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self.says(parts)
    }
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(300), "waited in vain until {what}");
        thread::sleep((began.elapsed() / 4).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}
