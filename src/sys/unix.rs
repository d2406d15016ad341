//! The calls that are the same on every platform.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::Signal;
use nix::unistd::Pid;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::process::{WaitId, WaitIdOptions, waitid};

/// Asks for the cache line of `item`, which will be needed soon.
#[inline(always)]
pub fn prefetch<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(item.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = item;
}

pub fn set_nonblocking(fd: impl AsFd) -> io::Result<()> {
    Ok(fcntl(fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)?)
}

pub fn open_file_limit() -> usize {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| usize::try_from(soft).unwrap_or(usize::MAX))
}

/// `ulimit -v`, in bytes.
pub fn address_space_limit() -> u64 {
    getrlimit(Resource::RLIMIT_AS).map_or(u64::MAX, |(soft, _)| soft)
}

/// The status of a child that has ended. It is not reaped, so its process group cannot be reused yet.
pub fn peek_status(child: Pid) -> io::Result<Option<ExitStatus>> {
    let child = rustix::process::Pid::from_raw(child.as_raw()).ok_or(io::ErrorKind::InvalidInput)?;
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(child), options)?.map(|status| {
        ExitStatus::from_raw(status.terminating_signal().unwrap_or(status.exit_status().unwrap_or(0) << 8))
    }))
}

/// Waits for a child, and returns the CPU time that it and the children it waited for used.
pub fn reap(child: Pid) -> Duration {
    // SAFETY: all zeros are a valid `rusage`, and `wait4` writes only to it. No crate offers this call.
    let usage = unsafe {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        while libc::wait4(child.as_raw(), std::ptr::null_mut(), 0, usage.as_mut_ptr()) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        usage.assume_init()
    };
    [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64))
        .sum()
}

/// Whether the caller arranged for `signal` to be ignored, as `nohup` does.
pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the old one, for which all zeros are valid.
    unsafe {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// The signals that end a job in good order.
pub const STOP_SIGNALS: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];

static ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

/// Has `signal` noted at once, even if the thread that is to act on it is held up. tokio's handler calls this one.
pub fn note_stop_signal(signal: Signal) -> io::Result<()> {
    extern "C" fn note(_: libc::c_int) {
        ASKED_TO_STOP.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic.
    Ok(unsafe { nix::sys::signal::signal(signal, nix::sys::signal::SigHandler::Handler(note)) }.map(drop)?)
}

pub fn is_asked_to_stop() -> bool {
    ASKED_TO_STOP.load(Ordering::Relaxed)
}

/// Renames, unless `to` exists. Where the file system cannot promise that (NFS, Lustre), it looks first.
pub fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match rename_with(from, to, RenameFlags::NOREPLACE) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => match to.symlink_metadata() {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => std::fs::rename(from, to),
            Err(error) => Err(error),
        },
        result => result,
    }
}

/// Swaps two paths in one step, or fails with `Unsupported`.
pub fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    rename_with(one, other, RenameFlags::EXCHANGE)
}

fn rename_with(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
    use rustix::io::Errno;
    renameat_with(CWD, from, CWD, to, flags).map_err(|errno| match errno {
        Errno::INVAL | Errno::NOSYS | Errno::NOTSUP => io::ErrorKind::Unsupported.into(),
        other => other.into(),
    })
}

/// Who runs the job, as Hadoop would name them. The name service is not asked, since it may be on the network.
pub fn user_name() -> String {
    let uid = nix::unistd::getuid().to_string();
    let listed = || {
        let users = std::fs::read_to_string("/etc/passwd").ok()?;
        users.lines().find(|line| line.split(':').nth(2) == Some(&uid))?.split(':').next().map(String::from)
    };
    let named = ["HADOOP_USER_NAME", "USER"].into_iter().find_map(|name| std::env::var(name).ok());
    named.or_else(listed).unwrap_or(uid)
}
