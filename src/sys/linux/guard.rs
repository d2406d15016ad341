//! Makes sure that no process outlives streamrun, even after `kill -9`.
//!
//! ```text
//! front ── guard ── engine ── stages
//! ```
//! The front keeps the pid that the user knows. The guard has its own process group, so a kill of the
//! user's group misses it, and is a subreaper, so even a stage's daemons end up as its children.

use std::fs;
use std::io::{self, Write};
use std::os::fd::AsFd;

use nix::libc;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, kill, raise, signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid, setpgid};

use crate::sys::unix::{STOP_SIGNALS, address_space_limit, is_ignored};

const FRONT_DIED: Signal = Signal::SIGUSR1;

/// Returns only in the engine. `clean_up` runs in the guard if the engine had no chance to.
///
/// # Panics
/// In a debug build, if the process has started a thread.
pub fn guard(clean_up: fn()) -> io::Result<()> {
    debug_assert_eq!(fs::read_dir("/proc/self/task")?.count(), 1);
    // SAFETY: no handler is installed. An inherited "ignore" would make children unwaitable.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    let awaited: SigSet = STOP_SIGNALS.into_iter().chain([Signal::SIGCHLD, FRONT_DIED]).collect();
    let usual = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let front = getpid();
    if let Some(guard) = split()? {
        exit(be_front(guard, &awaited));
    }
    // An emulator may refuse this. Then only the stages' own process groups are ended.
    let _ = prctl::set_child_subreaper(true);
    prctl::set_pdeathsig(FRONT_DIED)?;
    if getppid() != front {
        exit(1);
    }
    if let Some(engine) = split()? {
        exit(be_guard(front, engine, &awaited, clean_up));
    }
    prctl::set_pdeathsig(Signal::SIGTERM)?;
    report_file_size_limit()?;
    Ok(usual.thread_set_mask()?)
}

/// Makes a write past `ulimit -f` an error like a full disk's. Unlike "ignore", a handler does not reach the stages.
fn report_file_size_limit() -> nix::Result<()> {
    extern "C" fn do_nothing(_: libc::c_int) {}
    if !is_ignored(Signal::SIGXFSZ) {
        // SAFETY: the handler does nothing.
        unsafe { signal(Signal::SIGXFSZ, SigHandler::Handler(do_nothing)) }?;
    }
    Ok(())
}

/// Forks, and returns the child's pid in the parent.
fn split() -> nix::Result<Option<Pid>> {
    // SAFETY: the process has one thread, so the child inherits no held lock.
    Ok(match unsafe { fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

fn exit(status: i32) -> ! {
    // SAFETY: `_exit` ends the process; the buffers and exit handlers that it skips belong to the engine.
    unsafe { libc::_exit(status) }
}

fn exit_code(status: WaitStatus) -> Option<i32> {
    match status {
        WaitStatus::Exited(_, code) => Some(code),
        WaitStatus::Signaled(_, signal, _) => Some(128 + signal as i32),
        _ => None,
    }
}

fn be_front(guard: Pid, awaited: &SigSet) -> i32 {
    let mut interrupted = false;
    let code = loop {
        match awaited.wait() {
            Ok(signal) if STOP_SIGNALS.contains(&signal) => {
                interrupted |= signal == Signal::SIGINT && !is_ignored(signal);
                let _ = kill(guard, signal);
            }
            _ => match waitpid(guard, Some(WaitPidFlag::WNOHANG)).map(exit_code) {
                Ok(None) => {}
                ended => break ended.ok().flatten().unwrap_or(1),
            },
        }
    };
    if interrupted && code != 0 {
        // A shell stops its script only if the command died of the Ctrl-C.
        let _ = SigSet::from(Signal::SIGINT).thread_unblock().and_then(|()| raise(Signal::SIGINT));
    }
    code
}

fn be_guard(front: Pid, engine: Pid, awaited: &SigSet, clean_up: fn()) -> i32 {
    let _ = setpgid(Pid::from_raw(0), Pid::from_raw(0));
    // Under another name it also survives `pkill -9 streamrun`.
    let _ = prctl::set_name(c"stage-guard");
    let code = 'engine: loop {
        match awaited.wait() {
            Ok(signal) if STOP_SIGNALS.contains(&signal) => drop(kill(engine, signal)),
            _ if getppid() != front => drop(kill(engine, Signal::SIGKILL)),
            _ => {}
        }
        while let Ok(status) = waitpid(None, Some(WaitPidFlag::WNOHANG))
            && let Some(code) = exit_code(status)
        {
            if status.pid() == Some(engine) {
                if let WaitStatus::Signaled(_, signal, _) = status
                    && getppid() == front
                {
                    break 'engine report_death(signal);
                }
                break 'engine code;
            }
        }
    };
    kill_descendants();
    if code != 0 {
        clean_up();
    }
    code
}

/// The front exits normally, so not even the shell would say what happened.
/// Returns the status to exit with.
fn report_death(signal: Signal) -> i32 {
    let (cause, status) = match (signal, address_space_limit()) {
        // That is how a Rust program ends when it is refused memory.
        (Signal::SIGABRT, limit) if limit < u64::MAX => (
            format!(
                "the engine ran out of memory under ulimit -v {}; raise that, or lower -memory or -workers",
                limit >> 10
            ),
            1,
        ),
        (Signal::SIGKILL, _) => (
            format!("the engine was killed by {signal}; if the machine ran out of memory, lower -memory"),
            128 + signal as i32,
        ),
        _ => (format!("the engine was killed by {signal}"), 128 + signal as i32),
    };
    // A background group may be stopped for writing to the terminal.
    let _ = SigSet::from(Signal::SIGTTOU).thread_block();
    if poll(&mut [PollFd::new(io::stderr().as_fd(), PollFlags::POLLOUT)], 1000u16) == Ok(1) {
        let _ = writeln!(io::stderr(), "streamrun: error: {cause}");
    }
    status
}

/// The children of a killed child become ours, so this goes on until there are none.
fn kill_descendants() {
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::WNOHANG)) {
        if status == WaitStatus::StillAlive {
            if children().filter(|child| kill(*child, Signal::SIGKILL).is_ok()).count() == 0 {
                return;
            }
            let _ = waitpid(None, None);
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let own = getpid().to_string();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        (str::from_utf8(after_name).ok()?.split_whitespace().nth(1)? == own).then(|| Pid::from_raw(pid))
    })
}
