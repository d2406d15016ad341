//! The operating system. All `unsafe` code is here, and all calls that only Linux has are in `linux`.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod posix;
mod random;
pub mod sync;
mod touch;
mod unix;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use posix::*;
pub use random::random;
pub use touch::{Touch, Watcher};
pub use unix::*;
