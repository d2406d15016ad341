//! stdout and stderr. All that the command prints passes here, so that it never runs into the bars.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use console::{Term, style};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustix::fs::{FileType, fstat};

use super::progress::Row;
use crate::cli::lock;
use crate::cli::text::duration;

const BAR_STEPS: u64 = 1000;
const LONGEST_TITLE: usize = 28;

enum Screen {
    Plain,
    Bars(MultiProgress, Vec<ProgressBar>),
    /// Progress has ended for good.
    Ended,
}

static SCREEN: Mutex<Screen> = Mutex::new(Screen::Plain);

/// Writes to stderr. If that is gone, the exit status is all that is left to tell.
pub fn say(bytes: &[u8]) {
    let _ = above_bars(|| io::stderr().write_all(bytes));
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
    match &*lock(&SCREEN) {
        Screen::Bars(area, _) => area.suspend(write),
        _ => write(),
    }
}

pub fn can_draw() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Shows a bar for each row that fits. Returns false once progress has ended.
pub fn draw(rows: &[Row]) -> bool {
    let terminal = Term::buffered_stderr();
    let (height, width) = terminal.size();
    let mut screen = lock(&SCREEN);
    if matches!(*screen, Screen::Plain) && !rows.is_empty() {
        let target = ProgressDrawTarget::term_like_with_hz(Box::new(terminal), 20);
        *screen = Screen::Bars(MultiProgress::with_draw_target(target), Vec::new());
    }
    let Screen::Bars(area, bars) = &mut *screen else { return matches!(*screen, Screen::Plain) };
    let room = usize::from(height / 2).max(1);
    let rows: Vec<_> = rows.iter().filter(|row| !row.is_done || rows.len() <= room).take(room).collect();
    for spare in bars.drain(rows.len().min(bars.len())..) {
        spare.finish_and_clear();
        area.remove(&spare);
    }
    bars.resize_with(rows.len(), || area.add(new_bar(width)));
    let widest = rows.iter().map(|row| console::measure_text_width(&row.title)).max().unwrap_or(0);
    for (bar, row) in bars.iter().zip(rows) {
        let title = console::pad_str(&row.title, widest.min(LONGEST_TITLE), console::Alignment::Left, None);
        bar.set_prefix(console::truncate_str(&title, LONGEST_TITLE, "…").into_owned());
        bar.set_position((row.share.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
        bar.set_message(row.details.join("  "));
    }
    true
}

fn new_bar(screen_width: u16) -> ProgressBar {
    let width = screen_width.saturating_sub(70).clamp(10, 30);
    let template = format!("{{prefix:.bold}} {{bar:{width}.cyan/blue}} {{wide_msg}}");
    let style = ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(Some(BAR_STEPS), ProgressDrawTarget::hidden()).with_style(style)
}

/// Prints a plain line for each phase that is running. Returns false once progress has ended.
pub fn list(rows: &[Row], elapsed: Duration) -> bool {
    let screen = lock(&SCREEN);
    let goes_on = !matches!(*screen, Screen::Ended);
    let elapsed = duration(elapsed.as_secs_f64());
    for Row { title, details, .. } in rows.iter().filter(|row| goes_on && !row.is_done) {
        let line = format!("streamrun: [{elapsed}] {title} {}\n", details.join(", ").trim_start());
        let _ = io::stderr().write_all(line.as_bytes());
    }
    goes_on
}

pub fn end_progress() {
    let mut screen = lock(&SCREEN);
    if let Screen::Bars(area, bars) = std::mem::replace(&mut *screen, Screen::Ended) {
        bars.iter().for_each(ProgressBar::finish_and_clear);
        let _ = area.clear();
    }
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
