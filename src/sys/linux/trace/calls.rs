//! The system calls that take a path, and the seccomp filter that stops a process at those alone.

use std::io;

use nix::libc::{self, c_long, sock_filter};

use crate::sys::touch::Touch;

/// Which of a call's arguments hold a path, and the descriptor of the folder that it starts from.
#[derive(Clone, Copy)]
pub enum PathAt {
    Plain(usize),
    /// The path follows the descriptor.
    Relative(usize),
    Descriptor(usize),
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Does(Touch, PathAt),
    /// It reads the first path, and does this to the second.
    Carries(PathAt, Touch, PathAt),
    /// With the argument that has its `O_` flags.
    Opens(PathAt, usize),
    /// `openat2`, whose flags are in memory.
    OpensHow,
    /// With the argument that has its `AT_` flags.
    Stats(usize),
    /// Paths will mean something else to the process than to us.
    Hides,
}

use Meaning::{Carries, Does, Hides, Opens, OpensHow, Stats};
use PathAt::{Descriptor, Plain, Relative};
use Touch::{List, Make, Read, ReadLink, Replace, Run};

const EVERYWHERE: &[(c_long, Meaning)] = &[
    (libc::SYS_openat, Opens(Relative(0), 2)),
    (libc::SYS_openat2, OpensHow),
    (libc::SYS_newfstatat, Stats(3)),
    (libc::SYS_statx, Stats(2)),
    (libc::SYS_statfs, Does(Read, Plain(0))),
    (libc::SYS_faccessat, Does(Read, Relative(0))),
    (libc::SYS_faccessat2, Does(Read, Relative(0))),
    (libc::SYS_readlinkat, Does(ReadLink, Relative(0))),
    (libc::SYS_chdir, Does(Read, Plain(0))),
    (libc::SYS_execve, Does(Run, Plain(0))),
    (libc::SYS_execveat, Does(Run, Relative(0))),
    (libc::SYS_getdents64, Does(List, Descriptor(0))),
    (libc::SYS_mkdirat, Does(Make, Relative(0))),
    (libc::SYS_mknodat, Does(Make, Relative(0))),
    (libc::SYS_symlinkat, Does(Make, Relative(1))),
    (libc::SYS_unlinkat, Does(Replace, Relative(0))),
    (libc::SYS_truncate, Does(Touch::Append, Plain(0))),
    (libc::SYS_linkat, Carries(Relative(0), Make, Relative(2))),
    (libc::SYS_renameat2, Carries(Relative(0), Replace, Relative(2))),
    (libc::SYS_chroot, Hides),
    (libc::SYS_pivot_root, Hides),
    (libc::SYS_mount, Hides),
    (libc::SYS_move_mount, Hides),
    (libc::SYS_setns, Hides),
    (libc::SYS_open_by_handle_at, Hides),
];

#[cfg(target_arch = "x86_64")]
const HERE: &[(c_long, Meaning)] = &[
    (libc::SYS_open, Opens(Plain(0), 1)),
    (libc::SYS_creat, Does(Replace, Plain(0))),
    (libc::SYS_stat, Does(Read, Plain(0))),
    (libc::SYS_lstat, Does(ReadLink, Plain(0))),
    (libc::SYS_access, Does(Read, Plain(0))),
    (libc::SYS_readlink, Does(ReadLink, Plain(0))),
    (libc::SYS_getdents, Does(List, Descriptor(0))),
    (libc::SYS_mkdir, Does(Make, Plain(0))),
    (libc::SYS_mknod, Does(Make, Plain(0))),
    (libc::SYS_symlink, Does(Make, Plain(1))),
    (libc::SYS_unlink, Does(Replace, Plain(0))),
    (libc::SYS_rmdir, Does(Replace, Plain(0))),
    (libc::SYS_link, Carries(Plain(0), Make, Plain(1))),
    (libc::SYS_rename, Carries(Plain(0), Replace, Plain(1))),
    (libc::SYS_renameat, Carries(Relative(0), Replace, Relative(2))),
];
/// The C libraries of 64-bit Arm rename with the call 38, which `libc` does not name for all of them.
#[cfg(not(target_arch = "x86_64"))]
const HERE: &[(c_long, Meaning)] = &[(38, Carries(Relative(0), Replace, Relative(2)))];

/// `AUDIT_ARCH_*`. On any other machine every call is foreign, so no stage counts as observed.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };
/// Calls from here on are those of the x32 interface.
const FIRST_FOREIGN_CALL: u32 = 0x4000_0000;

/// `mark` is what the filter returned: the call's place in the tables, or none of theirs for a foreign call.
pub fn meaning(mark: u32) -> Meaning {
    EVERYWHERE.iter().chain(HERE).nth(mark as usize).map_or(Hides, |(_, meaning)| *meaning)
}

fn filter() -> Vec<sock_filter> {
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    let jump = |test, value, if_so, if_not| step(libc::BPF_JMP | test | libc::BPF_K, value, if_so, if_not);
    let end = |verdict| step(libc::BPF_RET | libc::BPF_K, verdict, 0, 0);
    let (foreign, allow) = (end(libc::SECCOMP_RET_TRACE | 0xffff), end(libc::SECCOMP_RET_ALLOW));

    let mut steps = vec![
        load(std::mem::offset_of!(libc::seccomp_data, arch)),
        jump(libc::BPF_JEQ, ARCHITECTURE, 1, 0),
        foreign,
        load(std::mem::offset_of!(libc::seccomp_data, nr)),
        jump(libc::BPF_JGE, FIRST_FOREIGN_CALL, 0, 1),
        foreign,
        // A ring opens files unseen. Its users all have a way for kernels without one.
        jump(libc::BPF_JEQ, libc::SYS_io_uring_setup as u32, 0, 1),
        end(libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    for (mark, (number, meaning)) in EVERYWHERE.iter().chain(HERE).enumerate() {
        let trace = end(libc::SECCOMP_RET_TRACE | mark as u32);
        let for_call = match meaning {
            // With this flag it is `fstat`, of a file that was seen when it was opened.
            Stats(flags) => vec![
                load(std::mem::offset_of!(libc::seccomp_data, args) + flags * size_of::<u64>()),
                jump(libc::BPF_JSET, libc::AT_EMPTY_PATH as u32, 0, 1),
                allow,
                trace,
            ],
            _ => vec![trace],
        };
        steps.push(jump(libc::BPF_JEQ, *number as u32, 0, for_call.len() as u8));
        steps.extend(for_call);
    }
    steps.push(allow);
    steps
}

/// Makes this process and all that it starts stop for their tracer.
pub fn install_filter() -> io::Result<()> {
    nix::sys::prctl::set_no_new_privs()?;
    let mut steps = filter();
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // Without the flag, kernels before 5.16 slow the process with defences against speculation.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: `program` points to `steps`, and the kernel copies both.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    Ok(nix::errno::Errno::result(result).map(drop)?)
}
