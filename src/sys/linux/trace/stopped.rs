//! Reading which paths a stopped process is about to use.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::libc;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::calls::{Meaning, PathAt, meaning};
use crate::sys::touch::{Touch, Watcher};

const GET_SYSCALL_INFO: libc::c_long = 0x420e;
const PAGE: usize = 4096;

/// The kernel's `ptrace_syscall_info`, at a stop by a filter.
#[repr(C)]
#[derive(Default)]
struct CallInfo {
    _kind_and_registers: [u64; 3],
    _number: u64,
    arguments: [u64; 6],
    mark: u32,
}

struct Call {
    process: Pid,
    arguments: [u64; 6],
}

/// Tells `watcher` of the call at which the filter has stopped `process`.
pub fn report_call(process: Pid, watcher: &mut impl Watcher) -> io::Result<()> {
    let mut info = CallInfo::default();
    // SAFETY: the kernel writes no more than the size that it is given.
    let result = unsafe {
        libc::syscall(libc::SYS_ptrace, GET_SYSCALL_INFO, process.as_raw(), size_of::<CallInfo>(), &mut info)
    };
    Errno::result(result)?;
    let call = Call { process, arguments: info.arguments };
    let touches = match meaning(info.mark) {
        Meaning::Does(touch, at) => [Some((touch, at)), None],
        Meaning::Carries(from, touch, to) => [Some((Touch::Read, from)), Some((touch, to))],
        Meaning::Opens(at, flags) => [Some((of_opening(call.arguments[flags]), at)), None],
        Meaning::OpensHow => {
            let mut flags = [0; size_of::<u64>()];
            call.read_memory(call.arguments[2] as usize, &mut flags)?;
            [Some((of_opening(u64::from_ne_bytes(flags)), PathAt::Relative(0))), None]
        }
        Meaning::Stats(flags) => {
            let follows = call.arguments[flags] & libc::AT_SYMLINK_NOFOLLOW as u64 == 0;
            [Some((if follows { Touch::Read } else { Touch::ReadLink }, PathAt::Relative(0))), None]
        }
        Meaning::Hides => return Err(io::ErrorKind::Unsupported.into()),
    };
    for (touch, at) in touches.into_iter().flatten() {
        if let Some(path) = call.path(at)? {
            watcher.touch(touch, &path);
        }
    }
    Ok(())
}

/// Tells `watcher` of the files that the kernel has loaded by itself, such as the dynamic linker.
pub fn report_program(process: Pid, watcher: &mut impl Watcher) -> io::Result<()> {
    for line in fs::read(format!("/proc/{process}/maps"))?.split(|byte| *byte == b'\n') {
        if let Some(start) = memchr::memchr(b'/', line) {
            watcher.touch(Touch::Read, OsStr::from_bytes(&line[start..]).as_ref());
        }
    }
    Ok(())
}

fn of_opening(flags: u64) -> Touch {
    let has = |flag| flags as i32 & flag == flag;
    if has(libc::O_CREAT | libc::O_EXCL) {
        Touch::Make
    } else if has(libc::O_TRUNC) {
        Touch::Replace
    } else if flags as i32 & libc::O_ACCMODE == libc::O_WRONLY && !has(libc::O_TMPFILE) {
        Touch::Append
    } else {
        Touch::Read
    }
}

impl Call {
    /// None if the call is bound to fail for a bad argument.
    fn path(&self, at: PathAt) -> io::Result<Option<PathBuf>> {
        let (folder, name) = match at {
            PathAt::Plain(index) => (libc::AT_FDCWD, self.text(index)?),
            PathAt::Relative(index) => (self.arguments[index] as i32, self.text(index + 1)?),
            PathAt::Descriptor(index) => (self.arguments[index] as i32, Some(".".into())),
        };
        let Some(name) = name.filter(|name| folder != libc::AT_FDCWD || name != Path::new("")) else {
            return Ok(None);
        };
        if name.is_absolute() {
            return Ok(Some(name));
        }
        let link = if folder == libc::AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") };
        match fs::read_link(format!("/proc/{}/{link}", self.process)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            // A pipe's name is no path.
            folder => Ok(Some(folder?.join(name)).filter(|path| path.is_absolute())),
        }
    }

    /// The string that an argument points to.
    fn text(&self, argument: usize) -> io::Result<Option<PathBuf>> {
        let (mut address, mut text) = (self.arguments[argument] as usize, Vec::new());
        while text.len() < libc::PATH_MAX as usize {
            // The next page may not be there.
            let page = &mut [0; PAGE][address % PAGE..];
            match self.read_memory(address, page) {
                Err(Errno::EFAULT) => break,
                read => read?,
            }
            let end = memchr::memchr(0, page);
            text.extend_from_slice(&page[..end.unwrap_or(page.len())]);
            if end.is_some() {
                return Ok(Some(OsStr::from_bytes(&text).into()));
            }
            address += page.len();
        }
        Ok(None)
    }

    fn read_memory(&self, base: usize, into: &mut [u8]) -> nix::Result<()> {
        let from = [RemoteIoVec { base, len: into.len() }];
        process_vm_readv(self.process, &mut [IoSliceMut::new(into)], &from).map(drop)
    }
}
