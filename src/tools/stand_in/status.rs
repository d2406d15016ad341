//! Exit statuses, and the last words that go with them.

use std::fmt::Display;
use std::io::{self, Write};

pub const FAILED: u8 = 1;
/// Java's -1.
pub const MISUSED: u8 = 255;

pub fn say(status: u8, message: impl Display) -> u8 {
    match io::stdout().write_all(format!("{message}\n").as_bytes()) {
        Ok(()) => status,
        Err(_) => status.max(FAILED),
    }
}

pub fn complain(status: u8, message: impl Display) -> u8 {
    warn(message);
    status
}

pub fn warn(message: impl Display) {
    // With stderr gone, the status is all that is left to tell.
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}
