//! A stage's stderr: counters, status lines, and text for the user.

use memchr::{memchr_iter, memrchr};

use super::env::StageEnv;
use crate::messages::error::Result;
use crate::messages::events::Event;
use crate::messages::show;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 64 << 10;
const TAIL_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 20;

#[derive(Default)]
pub struct Stderr {
    /// The start of a line whose end has not come.
    held: Vec<u8>,
    tail: Vec<u8>,
}

impl Stderr {
    pub fn take(&mut self, bytes: &[u8], env: &StageEnv<'_>) -> Result<()> {
        self.held.extend_from_slice(bytes);
        let whole = memrchr(b'\n', bytes).map_or(0, |end| self.held.len() - bytes.len() + end + 1);
        if self.held.len() - whole > LONGEST_LINE {
            return self.finish(env);
        }
        self.pass_on(whole, env)
    }

    /// Takes what is held as a whole line.
    pub fn finish(&mut self, env: &StageEnv<'_>) -> Result<()> {
        if !self.held.is_empty() {
            self.held.push(b'\n');
        }
        self.pass_on(self.held.len(), env)
    }

    fn pass_on(&mut self, length: usize, env: &StageEnv<'_>) -> Result<()> {
        if length == 0 {
            return Ok(());
        }
        let settings = &env.launcher.settings;
        let prefix = settings.properties.bytes("stream.stderr.reporter.prefix");
        let mut stats = env.stats();
        let (mut lines, mut status, mut malformed) = (Vec::new(), None, None);
        let mut start = 0;
        for end in memchr_iter(b'\n', &self.held[..length]) {
            let line = &self.held[start..=end];
            start = end + 1;
            match line.strip_prefix(prefix).map(report) {
                None => lines.extend_from_slice(line),
                Some(Some(Report::Counter { group, name, amount })) => {
                    stats.counters.add(
                        &String::from_utf8_lossy(group),
                        &String::from_utf8_lossy(name),
                        amount,
                    );
                }
                Some(Some(Report::Status(text))) => status = Some(text),
                Some(None) => malformed = malformed.or(Some(line)),
            }
        }
        stats.counters.check_limit(settings.max_counters)?;
        let first_malformed = malformed.filter(|_| !std::mem::replace(&mut stats.saw_malformed_report, true));
        drop(stats);
        if let Some(line) = first_malformed {
            let expected = "reporter:counter:GROUP,NAME,AMOUNT or reporter:status:TEXT";
            env.emit(Event::Warning(format!(
                "ignored {:?} on stderr; expected {expected}",
                show::line(line.trim_ascii())
            )));
        }
        if let Some(text) = status {
            env.emit(Event::Status { attempt: env.attempt, text: show::line(text) });
        }
        if !lines.is_empty() {
            self.tail.extend_from_slice(&lines[lines.len().saturating_sub(TAIL_BYTES)..]);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
            env.emit(Event::Stderr { attempt: env.attempt, lines });
        }
        self.held.drain(..length);
        Ok(())
    }

    pub fn last_lines(&self) -> Vec<String> {
        let lines = self.tail.rsplit(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        let mut lines: Vec<_> = lines.take(TAIL_LINES).map(show::line).collect();
        lines.reverse();
        lines
    }
}

enum Report<'a> {
    Status(&'a [u8]),
    Counter { group: &'a [u8], name: &'a [u8], amount: i64 },
}

/// Reads what follows the reporter's prefix.
fn report(line: &[u8]) -> Option<Report<'_>> {
    if let Some(status) = line.strip_prefix(b"status:") {
        return Some(Report::Status(status.trim_ascii()));
    }
    // Java's `split` drops empty strings at the end.
    let mut parts = line.strip_prefix(b"counter:")?.trim_ascii().split(|&byte| byte == b',');
    let (group, name, amount) =
        (parts.next()?, parts.next()?, str::from_utf8(parts.next()?).ok()?.parse().ok()?);
    parts.all(<[u8]>::is_empty).then_some(Report::Counter { group, name, amount })
}
