//! stdout and stderr. All that the command prints passes here, so that it never runs into the bars.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use console::{Term, style};
use nix::poll::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};

use super::bars;
use super::progress::Row;
use crate::cli::lock;
use crate::cli::text::duration;
use crate::sys;

/// The lines of the bars, which the cursor rests below. None once progress has ended.
static BARS: Mutex<Option<Vec<String>>> = Mutex::new(Some(Vec::new()));

/// Writes to stderr. If that is gone, the exit status is all that is left to tell.
pub fn say(bytes: &[u8]) {
    let _ = above_bars(|| write_stderr(bytes));
}

/// Once the command has been told to stop, what a stalled reader does not take is dropped.
fn write_stderr(bytes: &[u8]) -> io::Result<()> {
    // A pipe that has any room has room for this much.
    const SURE_TO_FIT: usize = 4096;
    let stderr = io::stderr();
    let mut rest = bytes;
    while !rest.is_empty() {
        while poll(&mut [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)], 50u8) != Ok(1) {
            if sys::is_asked_to_stop() {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        // Whole lines, so that those of other programs do not land inside them.
        let fitting = &rest[..rest.len().min(SURE_TO_FIT)];
        let length = memchr::memrchr(b'\n', fitting).map_or(fitting.len(), |end| end + 1);
        (&stderr).write_all(&rest[..length])?;
        rest = &rest[length..];
    }
    Ok(())
}

pub fn warn(text: impl fmt::Display) {
    say(format!("streamrun: warning: {text}\n").as_bytes());
}

/// Reports why the command failed.
pub fn fail(cause: impl fmt::Display) -> ExitCode {
    say(format!("streamrun: {} {cause}\n", style("error:").red().bold().for_stderr()).as_bytes());
    ExitCode::FAILURE
}

/// Prints a command's result. A reader that has gone is no failure.
pub fn print(text: &str) -> ExitCode {
    match above_bars(|| io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(format_args!("cannot write to stdout: {error}"))
        }
        _ => ExitCode::SUCCESS,
    }
}

fn above_bars<T>(write: impl FnOnce() -> T) -> T {
    let bars = lock(&BARS);
    let shown = bars.as_deref().unwrap_or_default();
    let _ = replace(shown, &[]);
    let written = write();
    let _ = replace(&[], shown);
    written
}

/// In one write, so that nothing flickers.
fn replace(old: &[String], new: &[String]) -> io::Result<()> {
    if old == new {
        return Ok(());
    }
    let up = if old.is_empty() { String::new() } else { format!("\x1b[{}A", old.len()) };
    let lines: String = new.iter().flat_map(|line| [line, "\n"]).collect();
    write_stderr(format!("{up}\r\x1b[0J{lines}").as_bytes())
}

pub fn can_draw() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Shows the rows as bars. Returns false once progress has ended.
pub fn draw(rows: &[Row]) -> bool {
    let (height, width) = Term::stderr().size();
    let new = bars::lines(rows, height.into(), width.into());
    let Some(shown) = &mut *lock(&BARS) else { return false };
    let _ = replace(shown, &new);
    *shown = new;
    true
}

/// Prints a plain line for each phase that is running. Returns false once progress has ended.
pub fn list(rows: &[Row], elapsed: Duration) -> bool {
    // Held to the end, so that no line comes after the first record.
    let bars = lock(&BARS);
    let elapsed = duration(elapsed.as_secs_f64());
    for Row { title, figures, status, .. } in rows.iter().filter(|row| bars.is_some() && !row.is_done) {
        let details = Vec::from_iter(figures.iter().chain(status).map(|detail| detail.trim_start()));
        let line = format!("streamrun: [{elapsed}] {title} {}\n", details.join(", "));
        let _ = write_stderr(line.as_bytes());
    }
    bars.is_some()
}

pub fn end_progress() {
    let mut bars = lock(&BARS);
    let _ = replace(&bars.take().unwrap_or_default(), &[]);
}

/// Ends progress if records may land where it is shown, directly or through the rest of a pipeline.
pub fn make_way_for_records() {
    let (Ok(out), Ok(err)) = (fstat(io::stdout()), fstat(io::stderr())) else { return };
    let is_piped = FileType::from_raw_mode(out.st_mode) == FileType::Fifo;
    if (out.st_dev, out.st_ino) == (err.st_dev, err.st_ino)
        || io::stderr().is_terminal() && (is_piped || io::stdout().is_terminal())
    {
        end_progress();
    }
}
