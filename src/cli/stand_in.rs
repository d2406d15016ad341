//! A job started through the `hadoop`, `mapred` or `yarn` stand-in.

use std::ffi::OsString;
use std::process::ExitCode;

pub fn run(_args: &[OsString]) -> ExitCode {
    todo!()
}
