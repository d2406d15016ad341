//! The bundled stage programs. They share the `streamrun` binary, which picks one by its `argv[0]`.

mod common;
mod drop_key;
mod drop_prefix;
mod id_count;
mod id_union;
mod keep_above;
mod max;
mod mean;
mod pairs;
mod split;
mod sum;
mod tally;
mod weather;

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

pub const PROGRAMS: &[Program] = &[
    program::<split::Split>(),
    program::<sum::Sum>(),
    program::<drop_key::DropKey>(),
    program::<drop_prefix::DropPrefix>(),
    program::<keep_above::KeepAbove>(),
    program::<pairs::Pairs>(),
    program::<weather::Weather>(),
    program::<max::Max>(),
    program::<tally::Tally>(),
    program::<mean::Mean>(),
    program::<id_union::IdUnion>(),
    program::<id_count::IdCount>(),
];

const fn program<S: Stage>() -> Program {
    Program { name: S::NAME, about: S::ABOUT, main: stage::main::<S> }
}
