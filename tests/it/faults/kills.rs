//! Signals: no process outlives a job, and its output is old or whole.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Instant;

use nix::sys::signal::Signal::{SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM};
use nix::sys::signal::{kill, killpg};
use rustix::process::{PidfdFlags, pidfd_open, pidfd_send_signal};

use super::{Background, GATE, assert_left_nothing, assert_no_litter, litter};
use crate::engine::numbered;
use crate::support::{Sandbox, wait_until};

/// Starts a plain child, one that ignores signals, and a daemon in a session of its own.
const PARENT: &str = "{ sleep 100 & (trap '' TERM HUP INT; sleep 100) &
    (setsid sh -c 'touch daemon; exec sleep 100' &); } > /dev/null 2>&1
    until rm daemon 2> /dev/null; do sleep 0.01; done; exec \"$@\"";
const JOB: &str = "streamrun -input in -output out -mapper './parent ./gate'";

/// Only what the sandbox started has inherited its `TMPDIR`.
fn is_from(sandbox: &Sandbox, pid: i32) -> bool {
    let mark = [b"TMPDIR=", sandbox.tmp().as_os_str().as_bytes()].concat();
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|variable| variable == mark)
}

fn numbers_in(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
}

fn processes(sandbox: &Sandbox) -> Vec<i32> {
    numbers_in("/proc").into_iter().filter(|&pid| is_from(sandbox, pid)).collect()
}

/// streamrun's, without the stages'.
fn own_processes(sandbox: &Sandbox) -> Vec<i32> {
    let mut own = processes(sandbox);
    own.retain(|&pid| status_of(pid, "Name").is_some_and(|name| name == "streamrun"));
    assert!(!own.is_empty());
    own
}

fn status_of(pid: i32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().into()))
}

fn with_children() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", "1\n").script("gate", GATE).script("parent", PARENT);
    sandbox
}

#[test]
fn no_process_outlives_a_job_that_ends_by_itself() {
    for (last, code) in [("cat", 0), ("false", 1)] {
        let sandbox = with_children();
        assert_eq!(sandbox.sh(&format!("streamrun -input in -mapper './parent {last}'")).code, Some(code));
        assert_eq!(processes(&sandbox), [0; 0]);
    }
}

#[test]
fn a_signal_to_the_job_or_its_group_leaves_nothing() {
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGKILL] {
        for is_to_group in [false, true] {
            let sandbox = with_children();
            // The tests themselves may run with signals ignored, as under nohup.
            let mut job = Background::at_gate(&sandbox, &format!("env --default-signal {JOB}"));
            assert!(processes(&sandbox).len() > 5 && !litter(&sandbox).is_empty());
            if is_to_group { killpg(job.pid(), signal) } else { kill(job.pid(), signal) }.unwrap();
            let status = job.wait();
            assert_eq!(status.signal().or(status.code().map(|code| code - 128)), Some(signal as i32));
            wait_until("all processes have ended", || processes(&sandbox).is_empty());
            assert_left_nothing(&sandbox);
            sandbox.write("go", "").sh(&format!("{JOB} && cat out/*")).prints(&numbered(1));
        }
    }
}

#[test]
fn nohup_is_respected() {
    let sandbox = with_children();
    let mut job = Background::at_gate(&sandbox, &format!("nohup {JOB}"));
    killpg(job.pid(), SIGHUP).unwrap();
    // The kernel drops an ignored signal as it is sent, so there is nothing to wait for.
    for pid in own_processes(&sandbox) {
        let ignored = u64::from_str_radix(&status_of(pid, "SigIgn").unwrap(), 16).unwrap();
        assert_ne!(ignored & 1 << (SIGHUP as i32 - 1), 0);
    }
    sandbox.write("go", "");
    assert!(job.wait().success());
}

#[test]
fn time_spent_suspended_is_no_timeout() {
    let sandbox = with_children();
    let mut job = Background::at_gate(&sandbox, &format!("{JOB} -D mapreduce.task.timeout=2000"));
    killpg(job.pid(), SIGSTOP).unwrap();
    sandbox.sh("streamrun -input in -mapper 'sleep 60' -D mapreduce.task.timeout=2500").fails(&["timed out"]);
    killpg(job.pid(), SIGCONT).unwrap();
    wait_until("every thread has looked at the clock, and waits again", || {
        let threads =
            own_processes(&sandbox).into_iter().flat_map(|pid| numbers_in(&format!("/proc/{pid}/task")));
        threads.filter_map(|thread| status_of(thread, "State")).all(|state| state.starts_with('S'))
    });
    sandbox.write("go", "");
    assert!(job.wait().success());
}

/// As when a scheduler kills a whole control group.
#[test]
fn the_next_job_cleans_up_after_one_whose_guard_was_killed_too() {
    let sandbox = with_children();
    let mut job = Background::at_gate(&sandbox, JOB);
    let all = processes(&sandbox);
    all.iter().for_each(|&pid| signal_if_from(&sandbox, pid, rustix::process::Signal::STOP));
    wait_until("all processes have ended", || {
        let left = processes(&sandbox);
        // Children first, since a stopped group whose parent dies is woken.
        left.iter().rev().for_each(|&pid| signal_if_from(&sandbox, pid, rustix::process::Signal::KILL));
        left.is_empty()
    });
    job.wait();
    assert!(!litter(&sandbox).is_empty());
    sandbox.sh("streamrun -input in -mapper cat").succeeds();
    assert_left_nothing(&sandbox);
}

/// By way of a descriptor, so that a pid which has passed to another process is safe.
fn signal_if_from(sandbox: &Sandbox, pid: i32, signal: rustix::process::Signal) {
    if let Ok(process) = pidfd_open(rustix::process::Pid::from_raw(pid).unwrap(), PidfdFlags::empty())
        && is_from(sandbox, pid)
    {
        let _ = pidfd_send_signal(process, signal);
    }
}

#[test]
fn a_kill_at_any_moment_leaves_the_old_output_or_the_whole_new_one() {
    const LINE: &str = "streamrun -input in -output out -overwrite -mapper cat -mapper cat -combiner cat -reducer cat \
                        -numReduceTasks 4 -splitSize 20K -memory 1M -workers 4";
    let sandbox = Sandbox::new();
    let output = || -> Vec<_> {
        sandbox.names("out").into_iter().map(|name| (sandbox.read(format!("out/{name}")), name)).collect()
    };
    let began = Instant::now();
    sandbox.write("in", numbered(10_000)).sh(LINE).succeeds();
    let (mut usual_length, new, mut kept_old) = (began.elapsed(), output(), 0);

    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        fs::remove_dir_all(sandbox.path("out")).unwrap();
        sandbox.write("out/part-00000", "old").write("out/part-00009", "older");
        let old = output();
        let mut job =
            Background::start(&sandbox, &format!("{LINE} -D mapreduce.map.maxattempts={}", rng.u8(1..=2)));
        // This only picks the moment. What is asserted holds at any.
        sleep(usual_length.mul_f64(rng.f64() * 1.5));
        let signal = [SIGKILL, SIGTERM][rng.usize(..2)];
        match rng.u8(..4) {
            0 => drop(kill(job.pid(), signal)),
            1 => drop(killpg(job.pid(), signal)),
            _ => rng
                .choice(processes(&sandbox))
                .into_iter()
                .for_each(|pid| signal_if_from(&sandbox, pid, rustix::process::Signal::KILL)),
        }
        let status = job.wait();
        wait_until("all processes have ended", || processes(&sandbox).is_empty());
        let found = output();
        assert!(found == new || (found == old && !status.success()), "seed {seed}: {status}");
        kept_old += usize::from(found == old);
        // The moments drift toward the commit, whatever the machine's speed.
        usual_length = usual_length.mul_f64(if found == old { 1.05 } else { 0.9 });
    }
    assert!(kept_old > 0, "no kill came in time");
    sandbox.sh(LINE).succeeds();
    assert!(output() == new);
    assert_no_litter(&sandbox);
}

/// As the kernel does when memory runs out.
#[test]
fn a_killed_engine_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.script("kill-parent", "kill -9 $PPID");
    let ran = sandbox.sh("echo | streamrun -mapper ./kill-parent -output out").says(&["SIGKILL", "-memory"]);
    assert_eq!(ran.code, Some(137));
    assert_left_nothing(&sandbox);
}
