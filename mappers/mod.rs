//! The bundled stage programs. They share the `streamrun` binary, which picks one by its `argv[0]`.

use std::ffi::OsString;
use std::process::ExitCode;

pub struct Program {
    pub name: &'static str,
    /// One line for `streamrun mappers`.
    pub about: &'static str,
    /// Gets the arguments after the program's name.
    pub main: fn(&[OsString]) -> ExitCode,
}

pub const PROGRAMS: &[Program] = &[];
