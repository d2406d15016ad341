//! Telling a killed job's draft from a running job's.
//!
//! A draft's name says which process owns it, which settles the matter on that machine. For other machines the
//! owner renews the draft's time now and then.

use std::time::{Duration, SystemTime};
use std::{fs, io, process};

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::{Pid, geteuid, gethostname};
use tokio_util::task::AbortOnDropHandle;

use super::draft::Draft;
use super::runtime;
use crate::sys;

pub const DRAFT_PREFIX: &str = ".streamrun-";
/// A draft whose time is older has no owner.
pub const DRAFT_EXPIRES: Duration = Duration::from_secs(24 * 3600);
const UNKNOWN_MACHINE: &str = "0";
pub const RENEW_EVERY: Duration = Duration::from_secs(600);

/// A draft that belongs to this process.
pub fn new_draft(output: &str) -> Draft {
    let machine = this_machine().unwrap_or_else(|_| UNKNOWN_MACHINE.into());
    let name = format!("{DRAFT_PREFIX}{machine}-{}-{:012x}", process::id(), sys::random() >> 16);
    Draft { output: output.into(), name }
}

/// Whether the owner of the draft `name` is gone. It was last heard of at `renewed`, in milliseconds since 1970.
pub fn is_abandoned(name: &str, renewed: i64, expires: Duration) -> bool {
    let fields: Vec<_> = name.strip_prefix(DRAFT_PREFIX).unwrap_or_default().split('-').collect();
    let [machine, pid, random] = fields[..] else { return false };
    let is_hex =
        |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Anything else is a name that a user has chosen.
    if !((is_hex(machine, 16) || machine == UNKNOWN_MACHINE) && is_hex(random, 12)) {
        return false;
    }
    let Ok(pid @ 1..) = pid.parse() else { return false };
    if this_machine().is_ok_and(|this| this == machine) {
        has_ended(pid)
    } else {
        now().saturating_sub(renewed) > expires.as_millis() as i64
    }
}

/// In milliseconds since 1970.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

/// Calls `renew` now and then, until the result is dropped.
pub fn keep_renewing<F>(renew: impl Fn() -> F + Send + 'static) -> io::Result<AbortOnDropHandle<()>>
where
    F: Future<Output = io::Result<()>> + Send,
{
    Ok(AbortOnDropHandle::new(runtime::handle()?.spawn(async move {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            // There are many more turns before the draft expires.
            let _ = renew().await;
        }
    })))
}

/// The same for all processes that can see one another's pids.
fn this_machine() -> io::Result<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let pids = fs::read_link("/proc/self/ns/pid")?;
    let identity = format!("{boot} {pids:?} {:?} {}", gethostname()?, geteuid());
    Ok(blake3::hash(identity.as_bytes()).to_hex()[..16].into())
}

fn has_ended(pid: i32) -> bool {
    let is_zombie = |status: String| status.contains("\nState:\tZ");
    kill(Pid::from_raw(pid), None) == Err(Errno::ESRCH)
        || fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(is_zombie)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_draft_is_abandoned_once_its_process_has_ended_or_its_time_is_old() {
        let mut child = process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let ended = |machine: &str| format!("{DRAFT_PREFIX}{machine}-{}-0123456789ab", child.id());
        for (name, renewed, expected) in [
            (new_draft("/out").name, 0, false),
            (format!("{DRAFT_PREFIX}backup-2026-01"), 0, false),
            (ended(&this_machine().unwrap()), now(), true),
            (ended("00000000000000ee"), now(), false),
            (ended("00000000000000ee"), now() - 25 * 3_600_000, true),
            (format!("{DRAFT_PREFIX}my-own-notes"), 0, false),
        ] {
            assert_eq!(is_abandoned(&name, renewed, DRAFT_EXPIRES), expected, "{name}");
        }
    }
}
