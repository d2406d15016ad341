//! A sandbox on the `slurm-hosts` service, whose commands run on its head node.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crate::stores::place::variable;
use crate::support::{Ran, STREAMRUN, Sandbox, wait_until};

/// The tests drain the partition and count on all four CPUs, so they take turns.
static CLUSTER: Mutex<()> = Mutex::new(());

pub struct Site {
    /// Its files, as no cache hides them.
    pub files: Sandbox,
    service: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Site {
    /// With eight input files in `in`, each of one line.
    pub fn new() -> Self {
        let turn = CLUSTER.lock().unwrap_or_else(PoisonError::into_inner);
        let service = PathBuf::from(variable("STREAMRUN_TEST_HOSTS"));
        // On the shared file system, each job can link to it.
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            fs::create_dir_all(service.join("shared/bin")).unwrap();
            fs::copy(STREAMRUN, service.join("shared/bin/new")).unwrap();
            fs::rename(service.join("shared/bin/new"), service.join("shared/bin/streamrun")).unwrap();
        });
        let files = Sandbox::inside(&service.join("shared"));
        for number in 0..8 {
            files.write(format!("in/{number}"), format!("key\t{number}\n"));
        }
        Self { files, service, _turn: turn }
    }

    /// Scripts in `spy` stand before Slurm's commands, and reach those with `command -p`.
    fn command(&self, line: &str) -> Command {
        let (spy, bin) = (self.files.path("spy"), self.service.join("shared/bin"));
        let path = format!("PATH={}:{}:{}", spy.display(), bin.display(), variable("PATH"));
        let mut command = self.files.command(self.service.join("on-head").to_str().unwrap());
        command.args([&path, "sh", "-c", line]);
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    /// Its stderr goes to the file `said`.
    pub fn start(&self, line: &str) -> Child {
        let said = fs::File::create(self.files.path("../said")).unwrap();
        self.command(&format!("exec {line}")).stdout(Stdio::null()).stderr(said).spawn().unwrap()
    }

    pub fn said(&self) -> String {
        self.files.read("../said")
    }

    #[track_caller]
    pub fn wait_for(&self, file: &str) {
        wait_until(file, || self.files.path(file).exists());
    }

    #[track_caller]
    pub fn wait_until_said(&self, text: &str) {
        wait_until(text, || self.said().contains(text));
    }

    #[track_caller]
    pub fn wait_for_an_empty_queue(&self) {
        wait_until("the queue empties", || self.sh("command -p squeue --noheader").stdout.is_empty());
    }

    /// The job ends well, with every input line in `out`, in the order of the files.
    #[track_caller]
    pub fn succeeds(&self, mut job: Child) {
        assert!(job.wait().unwrap().success(), "{}", self.said());
        self.files.sh("cat in/* > ../all; cat out/part-* | cmp - ../all").succeeds();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.sh("scontrol update PartitionName=main State=UP; scancel --partition=main");
    }
}
