//! The bundled stage programs. They share the `streamrun` binary, which picks one by its `argv[0]`.

mod common;
mod split;
mod sum;

use std::ffi::OsString;
use std::process::ExitCode;

use common::stage::{self, Stage};

pub struct Program {
    pub name: &'static str,
    /// One line for `streamrun mappers`.
    pub about: &'static str,
    /// Gets the arguments after the program's name.
    pub main: fn(&[OsString]) -> ExitCode,
}

pub const PROGRAMS: &[Program] = &[program::<split::Split>(), program::<sum::Sum>()];

const fn program<S: Stage>() -> Program {
    Program { name: S::NAME, about: S::ABOUT, main: stage::main::<S> }
}
