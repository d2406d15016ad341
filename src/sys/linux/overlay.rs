//! Overlay mounts, which show a folder as it is and keep all changes to it elsewhere.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use nix::libc;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, getegid, geteuid};

/// Gives this thread, and what it starts, mounts that nobody else sees and that end with the process.
/// Returns the mount points, or None where that is not allowed, as for a user whose process has threads.
pub fn enter_mount_namespace() -> io::Result<Option<Vec<PathBuf>>> {
    let Ok(table) = fs::read("/proc/self/mountinfo") else { return Ok(None) };
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        let (user, group) = (geteuid(), getegid());
        let maps = [format!("{user} {user} 1"), format!("{group} {group} 1")];
        // In a user namespace, root would lose its right to other users' files.
        if user.is_root() || !works_in_a_child(&maps) || !enter_user_namespace(&maps)? {
            return Ok(None);
        }
    }
    let points =
        table.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    Ok(keep_mounts_private().then(|| points.map(unescape).collect()))
}

/// There is no way back from a user namespace, and AppArmor lets a process in only to refuse it everything.
fn works_in_a_child(maps: &[String; 2]) -> bool {
    // SAFETY: the child takes no lock and allocates nothing, and ends without running any handler.
    match unsafe { fork() } {
        Ok(ForkResult::Child) => {
            let works = enter_user_namespace(maps).unwrap_or(false) && keep_mounts_private();
            // SAFETY: as above.
            unsafe { libc::_exit(i32::from(!works)) }
        }
        Ok(ForkResult::Parent { child }) => matches!(waitpid(child, None), Ok(WaitStatus::Exited(_, 0))),
        Err(_) => false,
    }
}

/// The user and the group keep their numbers.
fn enter_user_namespace([users, groups]: &[String; 2]) -> io::Result<bool> {
    if unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS).is_err() {
        return Ok(false);
    }
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", users)?;
    fs::write("/proc/self/gid_map", groups)?;
    Ok(true)
}

/// Without this, new mounts would spread to the namespace that we came from.
fn keep_mounts_private() -> bool {
    let none = None::<&str>;
    mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_SLAVE, none).is_ok()
}

/// The table of mounts spells a space as `\040`.
fn unescape(point: &[u8]) -> PathBuf {
    let mut pieces = point.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// Shows `real` at `place`. Changes go to `changes`, and the kernel needs `work` for itself.
pub fn mount_overlay(real: &Path, place: &Path, changes: &Path, work: &Path) -> io::Result<()> {
    // By descriptor, no comma in a name is read as the end of an option.
    let folders = [File::open(real)?, File::open(changes)?, File::open(work)?];
    let [real, changes, work] =
        folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    // Unless it is volatile, unmounting flushes the whole disk.
    let options = format!("lowerdir={real},upperdir={changes},workdir={work},userxattr,volatile");
    Ok(mount(Some("overlay"), place, Some("overlay"), MsFlags::empty(), Some(&*options))?)
}

pub fn unmount(place: &Path) -> io::Result<()> {
    Ok(umount2(place, MntFlags::MNT_DETACH)?)
}
