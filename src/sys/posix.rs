//! What `linux` offers, with POSIX calls alone. The hints to the kernel do nothing here.

use super::sync::lock;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::libc;
use nix::unistd::Pid;

/// Without subreapers, a stage is ended only through its process group, and only by a living engine.
pub fn guard(_clean_up: fn()) -> io::Result<()> {
    Ok(())
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn reopen_stdout() -> Option<File> {
    None
}

pub fn exit_watch(_child: Pid) -> Option<OwnedFd> {
    None
}

/// Close-on-exec is set after a pipe is made, so no other thread may spawn in between.
pub fn while_spawning<T>(spawn: impl FnOnce() -> T) -> T {
    static SPAWNING: Mutex<()> = Mutex::new(());
    let _alone = lock(&SPAWNING);
    spawn()
}

pub fn grow_pipe(_pipe: impl AsFd, _bytes: usize) -> usize {
    0
}

pub fn nap(_pipe: impl AsFd, time: std::time::Duration) {
    std::thread::sleep(time);
}

pub fn splice(_file: &File, _offset: u64, _length: usize, _pipe: impl AsFd) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn punch_hole(_file: &File, _range: Range<u64>) {}

pub fn start_writeback(_file: &File) {}

pub fn prefer_huge_pages<T>(_items: &mut Vec<T>) {}

pub fn read_ahead(_file: &File, _range: Range<u64>) {}

#[derive(Default)]
pub struct ResidentMemory;

impl ResidentMemory {
    pub fn buffer(&mut self, size: usize) -> (Vec<u8>, usize) {
        (vec![0; size], 0)
    }
}

pub fn tune_allocator() {}

pub fn peak_memory(_process: Pid) -> Option<u64> {
    None
}

pub fn memory_limit() -> u64 {
    // SAFETY: `sysconf` only reads a setting. nix has these two names for Linux alone.
    let (pages, size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    (pages as u64).saturating_mul(size as u64)
}

pub fn is_local_disk(_path: &Path) -> bool {
    false
}

pub fn is_written_by_others(_folder: &Path) -> bool {
    false
}

pub fn is_noexec(_path: &Path) -> bool {
    false
}

pub fn mount_within(_folder: &Path) -> Option<PathBuf> {
    None
}

pub fn flush_file_system(_folder: &Path) -> io::Result<bool> {
    Ok(false)
}

pub fn enter_mount_namespace() -> io::Result<Option<Vec<PathBuf>>> {
    Ok(None)
}

pub fn mount_overlay(_real: &Path, _place: &Path, _changes: &Path, _work: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn unmount(_place: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn trace_self(_watcher: impl super::Watcher) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
