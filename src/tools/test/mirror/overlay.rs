//! Linux's overlay mounts, which show a folder as it is and keep all changes to it elsewhere.

use std::io;
use std::path::{Path, PathBuf};

/// Gives this thread, and what it starts, mounts that nobody else sees and that end with the process.
/// Returns the mount points, or None where that is not allowed. Only root may have started a thread.
#[cfg(target_os = "linux")]
pub fn enter_namespace() -> io::Result<Option<Vec<PathBuf>>> {
    use std::fs;

    use nix::mount::MsFlags;
    use nix::sched::{CloneFlags, unshare};
    use nix::unistd::{getegid, geteuid};

    let Ok(table) = fs::read("/proc/self/mountinfo") else { return Ok(None) };
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        // AppArmor lets a process into a user namespace, from which there is no way back, and then refuses all.
        let is_restricted =
            fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").is_ok_and(|on| on != b"0\n");
        let (user, group) = (geteuid(), getegid());
        if user.is_root()
            || is_restricted
            || unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS).is_err()
        {
            return Ok(None);
        }
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Without this, our mounts would spread to the namespace that we came from.
    let none = None::<&str>;
    let is_apart = nix::mount::mount(none, "/", none, MsFlags::MS_REC | MsFlags::MS_SLAVE, none).is_ok();
    let points =
        table.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    Ok(is_apart.then(|| points.map(unescape).collect()))
}

/// The table of mounts spells a space as `\040`.
#[cfg(target_os = "linux")]
fn unescape(point: &[u8]) -> PathBuf {
    let mut pieces = point.split(|byte| *byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        path.extend(rest);
    }
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(path).into()
}

/// Shows `real` at `place`. Changes go to `changes`, and the kernel needs `work` for itself.
#[cfg(target_os = "linux")]
pub fn mount(real: &Path, place: &Path, changes: &Path, work: &Path) -> io::Result<()> {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    // By descriptor, no comma in a name is read as the end of an option.
    let folders = [File::open(real)?, File::open(changes)?, File::open(work)?];
    let [real, changes, work] =
        folders.each_ref().map(|folder| format!("/proc/self/fd/{}", folder.as_raw_fd()));
    // Unless it is volatile, unmounting flushes the whole disk.
    let options = format!("lowerdir={real},upperdir={changes},workdir={work},userxattr,volatile");
    Ok(nix::mount::mount(
        Some("overlay"),
        place,
        Some("overlay"),
        nix::mount::MsFlags::empty(),
        Some(&*options),
    )?)
}

#[cfg(target_os = "linux")]
pub fn unmount(place: &Path) -> io::Result<()> {
    Ok(nix::mount::umount2(place, nix::mount::MntFlags::MNT_DETACH)?)
}

#[cfg(not(target_os = "linux"))]
pub fn enter_namespace() -> io::Result<Option<Vec<PathBuf>>> {
    Ok(None)
}

#[cfg(not(target_os = "linux"))]
pub fn mount(_real: &Path, _place: &Path, _changes: &Path, _work: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
pub fn unmount(_place: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
