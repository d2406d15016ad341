//! Seeing which paths a process and its children use, with ptrace and a seccomp filter.
//!
//! The tracer is no relative of the traced process, which therefore keeps its pid, its parent and its exit
//! status. Seccomp's own notifications would be cheaper, but a signal makes a call that waits for one fail.

mod calls;
mod stopped;

use std::fs::File;
use std::io::{self, Read, Write};

use nix::errno::Errno;
use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, dup2_stderr, dup2_stdin, dup2_stdout, fork, getpid, setsid};

use crate::sys::touch::Watcher;

/// Has `watcher` told, in a process of its own, of all that this process and its children do from now on.
/// After an error they run as before. No thread may have been started yet.
pub fn trace_self(watcher: impl Watcher) -> io::Result<()> {
    let traced = getpid();
    let ((mut from_tracer, to_traced), (from_traced, mut to_tracer)) = (io::pipe()?, io::pipe()?);
    // SAFETY: there is no other thread.
    match unsafe { fork() }? {
        // The tracer must not be a child, for which the stage might wait.
        ForkResult::Parent { child } => drop(waitpid(child, None)),
        ForkResult::Child => {
            drop((from_tracer, to_tracer));
            // SAFETY: as above.
            if let Ok(ForkResult::Child) = unsafe { fork() }
                && seize(traced, from_traced, to_traced).is_ok()
            {
                follow(watcher);
            }
            // SAFETY: the rest of this program is the parent's to run.
            unsafe { libc::_exit(0) }
        }
    }
    drop((to_traced, from_traced));
    let mut tracer = [0; size_of::<i32>()];
    from_tracer.read_exact(&mut tracer)?;
    // SAFETY: it takes only numbers. It fails where there is no Yama, whose consent this asks for.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, i32::from_ne_bytes(tracer) as libc::c_ulong, 0, 0, 0) };
    to_tracer.write_all(&[0])?;
    from_tracer.read_exact(&mut [0])?;
    calls::install_filter()
}

fn seize(traced: Pid, mut from_traced: impl Read, mut to_traced: impl Write) -> io::Result<()> {
    // It must neither hold the stage's pipes open, nor get the signals for the stage's group.
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&nothing).and(dup2_stdout(&nothing)).and(dup2_stderr(&nothing))?;
    setsid()?;
    to_traced.write_all(&getpid().as_raw().to_ne_bytes())?;
    from_traced.read_exact(&mut [0])?;
    let children = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK | Options::PTRACE_O_TRACECLONE;
    let stops = Options::PTRACE_O_TRACESECCOMP | Options::PTRACE_O_TRACEEXEC;
    // With no tracer, each filtered call would fail, and the stage might go on with wrong answers.
    ptrace::seize(traced, children | stops | Options::PTRACE_O_EXITKILL)?;
    to_traced.write_all(&[0])
}

/// Returns once no traced process is left. nix's own calls know no real-time signals.
fn follow(mut watcher: impl Watcher) {
    loop {
        let mut status = 0;
        // SAFETY: `status` is valid for the call.
        let process = match Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::__WALL) }) {
            Ok(process) if libc::WIFSTOPPED(status) => Pid::from_raw(process),
            Ok(_) | Err(Errno::EINTR) => continue,
            Err(_) => return,
        };
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let reported = match event {
            libc::PTRACE_EVENT_SECCOMP => stopped::report_call(process, &mut watcher),
            libc::PTRACE_EVENT_EXEC => stopped::report_program(process, &mut watcher),
            _ => Ok(()),
        };
        // A process that has been killed makes no more calls.
        if reported.is_err_and(|error| error.raw_os_error() != Some(libc::ESRCH)) {
            watcher.lose_sight();
        }
        let is_stopped_by_signal = event == libc::PTRACE_EVENT_STOP && signal != libc::SIGTRAP;
        let request = if is_stopped_by_signal { libc::PTRACE_LISTEN } else { libc::PTRACE_CONT };
        let passed_on = if event == 0 { signal } else { 0 };
        // SAFETY: these requests take only numbers.
        unsafe { libc::ptrace(request, process.as_raw(), 0usize, passed_on as usize) };
    }
}
