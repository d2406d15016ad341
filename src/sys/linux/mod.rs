//! The calls that only Linux has. `posix` offers the same functions without them.

mod guard;
mod memory;
mod overlay;
mod trace;

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use guard::guard;
pub use memory::{ResidentMemory, prefer_huge_pages, tune_allocator};
use nix::fcntl::{FallocateFlags, FcntlArg, SpliceFFlags, fallocate, fcntl};
use nix::libc;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::unistd::Pid;
pub use overlay::{enter_mount_namespace, mount_overlay, unmount};
pub use trace::trace_self;

/// This program, even if its file is replaced while it runs.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// A description of stdout that is ours alone, and does not block.
pub fn reopen_stdout() -> Option<File> {
    File::options().write(true).custom_flags(libc::O_NONBLOCK).open("/proc/self/fd/1").ok()
}

/// A descriptor that becomes readable when `child` ends.
pub fn exit_watch(child: Pid) -> Option<OwnedFd> {
    let child = rustix::process::Pid::from_raw(child.as_raw())?;
    rustix::process::pidfd_open(child, rustix::process::PidfdFlags::empty()).ok()
}

/// Makes pipes and starts a process. Linux sets close-on-exec in the same call, so this needs no lock.
pub fn while_spawning<T>(spawn: impl FnOnce() -> T) -> T {
    spawn()
}

/// Returns the pipe's capacity, which stays as it is once the user has reached the kernel's limit on pipe memory.
pub fn grow_pipe(pipe: impl AsFd, bytes: usize) -> usize {
    let size =
        fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(bytes as i32)).or_else(|_| fcntl(&pipe, FcntlArg::F_GETPIPE_SZ));
    size.map_or(0, |size| size as usize)
}

/// Sleeps, but only until the other end of `pipe` is closed.
pub fn nap(pipe: impl AsFd, time: Duration) {
    let _ = ppoll(&mut [PollFd::new(pipe.as_fd(), PollFlags::empty())], Some(time.into()), None);
}

/// Moves up to `length` bytes at `offset` of `file` into a pipe, without copying them or blocking.
pub fn splice(file: &File, offset: u64, length: usize, pipe: impl AsFd) -> io::Result<usize> {
    let mut offset = offset as i64;
    Ok(nix::fcntl::splice(file, Some(&mut offset), pipe, None, length, SpliceFFlags::SPLICE_F_NONBLOCK)?)
}

/// Gives back the disk space of a range that is no longer needed.
pub fn punch_hole(file: &File, range: Range<u64>) {
    let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
    let _ = fallocate(file, flags, range.start as _, (range.end - range.start) as _);
}

/// Starts reading a range into the page cache, and does not wait.
pub fn read_ahead(file: &File, range: Range<u64>) {
    let length = std::num::NonZero::new(range.end - range.start);
    let _ = rustix::fs::fadvise(file, range.start, length, rustix::fs::Advice::WillNeed);
}

/// Starts writing a file's pages to disk, and does not wait.
pub fn start_writeback(file: &File) {
    use std::os::fd::AsRawFd;
    // SAFETY: the call takes no pointer, and the descriptor is open.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

/// The largest resident size of a running process, in bytes.
pub fn peak_memory(process: Pid) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// The memory that the machine and this process's control groups allow, in bytes.
pub fn memory_limit() -> u64 {
    let machine = nix::sys::sysinfo::sysinfo().map_or(u64::MAX, |info| info.ram_total());
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit_files = groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some(("/sys/fs/cgroup", group, "memory.max")),
        [_, "memory", group] => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    limit_files
        .flat_map(|(root, group, file)| {
            Path::new(group).ancestors().map(move |group| format!("{root}{}/{file}", group.display()))
        })
        .filter_map(|path| fs::read_to_string(path).ok()?.trim().parse().ok())
        .fold(machine, u64::min)
}

/// Whether `path` is on a file system that no other machine mounts, so that every user of it sees its locks.
pub fn is_local_disk(path: &Path) -> bool {
    // ext2 to ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs.
    const LOCAL: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994, 0x794c_7630];
    rustix::fs::statfs(path).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
}

/// Whether another process of this user has a file in `folder` open for writing.
pub fn is_written_by_others(folder: &Path) -> bool {
    let own = std::process::id().to_string();
    let is_other_process = |entry: &fs::DirEntry| {
        entry.file_name() != *own && entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().filter(is_other_process);
    let mut descriptors =
        processes.filter_map(|process| fs::read_dir(process.path().join("fd")).ok()).flatten().flatten();
    descriptors.any(|link| {
        // A link's own mode says how its file was opened.
        fs::read_link(link.path()).is_ok_and(|file| file.starts_with(folder))
            && link.metadata().is_ok_and(|found| !found.permissions().readonly())
    })
}

/// Whether programs cannot be run from the file system of `path`.
pub fn is_noexec(path: &Path) -> bool {
    rustix::fs::statvfs(path).is_ok_and(|found| found.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
}

/// A mount point that is `folder` or lies in it.
pub fn mount_within(folder: &Path) -> Option<PathBuf> {
    let table = fs::read("/proc/self/mountinfo").ok()?;
    let unescape = |path: &str| {
        path.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
    };
    let table = String::from_utf8_lossy(&table);
    let mut points = table.lines().filter_map(|line| line.split(' ').nth(4)).map(unescape).map(PathBuf::from);
    points.find(|point| point.starts_with(folder))
}

/// Flushes the whole file system of `folder` in one go. False if that cannot be relied on there.
pub fn flush_file_system(folder: &Path) -> io::Result<bool> {
    if is_local_disk(folder) {
        Ok(rustix::fs::syncfs(File::open(folder)?).map(|()| true)?)
    } else {
        Ok(false)
    }
}
