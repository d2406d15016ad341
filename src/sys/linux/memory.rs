//! Getting fresh memory from the kernel cheaply, which is a good part of a sort's time.

use std::ops::Range;
use std::time::{Duration, Instant};

use nix::libc;

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// About what the same memory costs in small pages.
const SLOW_HUGE_PAGE: Duration = Duration::from_micros(1000);

/// Gives `advice` about the whole `unit`s within a range of addresses that the caller has allocated.
fn advise(addresses: Range<usize>, unit: usize, advice: libc::c_int) {
    let (start, end) = (addresses.start.next_multiple_of(unit), addresses.end / unit * unit);
    if start < end {
        // SAFETY: every advice given in this file leaves the memory's content and mapping as they are.
        unsafe { libc::madvise(start as *mut libc::c_void, end - start, advice) };
    }
}

/// Asks for huge pages under a large allocation, which spares most page faults and TLB misses.
pub fn prefer_huge_pages<T>(items: &mut Vec<T>) {
    let address = items.as_mut_ptr() as usize;
    // The first pages stay small, so that a small job never pays for clearing a huge one.
    advise(address + (64 << 10)..address + items.capacity() * size_of::<T>(), HUGE_PAGE, libc::MADV_HUGEPAGE);
}

/// Huge pages are several times cheaper than small ones, except in a virtual machine that has handed its
/// free ones back to its host. So they are taken for as long as they come quickly.
#[derive(Default)]
pub struct ResidentMemory {
    huge_pages_are_slow: bool,
}

impl ResidentMemory {
    /// Zeros, and the index from which `size` of them are already in memory.
    pub fn buffer(&mut self, size: usize) -> (Vec<u8>, usize) {
        let mut bytes = vec![0; if size < HUGE_PAGE { size } else { size + HUGE_PAGE }];
        let address = bytes.as_mut_ptr() as usize;
        let start = if size < HUGE_PAGE { address } else { address.next_multiple_of(HUGE_PAGE) };
        let mut next = start;
        while next + HUGE_PAGE <= start + size && !self.huge_pages_are_slow {
            let (page, asked) = (next..next + HUGE_PAGE, Instant::now());
            advise(page.clone(), HUGE_PAGE, libc::MADV_HUGEPAGE);
            advise(page, HUGE_PAGE, libc::MADV_POPULATE_WRITE);
            next += HUGE_PAGE;
            self.huge_pages_are_slow = asked.elapsed() > SLOW_HUGE_PAGE;
        }
        if size >= 16 * PAGE {
            advise(next..start + size, PAGE, libc::MADV_POPULATE_WRITE);
        }
        (bytes, start - address)
    }
}

/// Makes freed sort buffers go back to the kernel at once, while small buffers are reused.
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` only sets the allocator's thresholds.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        if crate::sys::unix::address_space_limit() < u64::MAX {
            // Each arena takes 64 MiB of addresses.
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}
