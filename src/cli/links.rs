//! `streamrun mappers` and `streamrun shim`, which lay links to this program under other names.

use std::path::Path;
use std::process::ExitCode;

use crate::tools::stand_in;

use super::display;
use crate::mappers::PROGRAMS;

pub fn mappers(dir: Option<&Path>) -> ExitCode {
    let Some(dir) = dir else {
        let lines = PROGRAMS.iter().map(|program| format!("{:12} {}\n", program.name, program.about));
        return display::print(&lines.collect::<String>());
    };
    let laid = std::fs::create_dir_all(dir)
        .and_then(|()| PROGRAMS.iter().try_for_each(|program| stand_in::link_self(dir, program.name)));
    laid.map_or_else(
        |error| display::fail(format_args!("cannot lay the programs in {}: {error}", dir.display())),
        |()| ExitCode::SUCCESS,
    )
}

pub fn shim(dir: &Path, is_standalone: bool) -> ExitCode {
    stand_in::install(dir, is_standalone).map_or_else(
        |error| display::fail(format_args!("cannot write the stand-ins in {}: {error}", dir.display())),
        |()| ExitCode::SUCCESS,
    )
}
