//! The register of running jobs, through which `mapred job -kill` finds one.
//!
//! A job holds a POSIX lock on a file named by its id. The kernel names the lock's holder, so no process id
//! is stored, and an entry that outlives its job points at nobody.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, Signal, fcntl_getlk, geteuid, kill_process};

use crate::storage::private_folder;

const TIME_TO_END: Duration = Duration::from_secs(30);

/// While this lives, `mapred job -kill` sends SIGTERM to the process that made it (never to a fork).
pub struct RunningJob {
    entry: PathBuf,
    _lock: File,
}

impl RunningJob {
    /// `id` is of the form `job_1700000000000_0001`. If it is taken, the error's kind is `AlreadyExists`.
    pub fn register(id: &str) -> io::Result<Self> {
        let entry = entry(id)?;
        let lock = File::create_new(&entry)?;
        fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive)?;
        Ok(Self { entry, _lock: lock })
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        // An entry that stays is harmless once it is unlocked.
        let _ = fs::remove_file(&self.entry);
    }
}

/// Ends the job `id` and waits for it. Returns whether it was running.
pub fn terminate(id: &str) -> io::Result<bool> {
    let entry = match File::open(entry(id)?) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        entry => entry?,
    };
    let holder = || fcntl_getlk(&entry, &Flock::from(FlockType::WriteLock));
    let Some(lock) = holder()? else { return Ok(false) };
    let pid = lock.pid.ok_or_else(|| io::Error::other("it runs in another container"))?;
    kill_process(pid, Signal::TERM)?;
    let start = Instant::now();
    while holder()?.is_some() {
        if start.elapsed() > TIME_TO_END {
            return Err(io::Error::other(format!("it still runs {TIME_TO_END:?} after SIGTERM")));
        }
        thread::sleep(Duration::from_millis(10));
    }
    Ok(true)
}

fn entry(id: &str) -> io::Result<PathBuf> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let numbers = id.strip_prefix("job_").and_then(|numbers| numbers.split_once('_'));
    if !numbers.is_some_and(|(time, serial)| is_number(time) && is_number(serial)) {
        return Err(io::Error::new(ErrorKind::InvalidInput, "an id looks like job_1700000000000_0001"));
    }
    let register = env::temp_dir().join(format!("streamrun-jobs-{}", geteuid()));
    private_folder(&register)?;
    Ok(register.join(id))
}
