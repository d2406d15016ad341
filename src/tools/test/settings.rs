//! A test's optional `test.toml`.

use std::path::Path;
use std::time::Duration;

use super::compare::Leeway;
use crate::flow::document::{Document, TomlEntry};
use crate::job::Definition;
use crate::messages::counters::Counters;
use crate::messages::error::{Context, Result, did_you_mean};
use crate::storage::if_present;

pub const FILE_NAME: &str = "test.toml";
const KEYS: [&str; 6] = ["params", "counters", "fails", "unordered", "tolerance", "timeout"];
/// The parameters that every test sets for itself.
pub const RESERVED: [&str; 2] = ["input", "output"];

#[derive(Default)]
pub struct TestSettings {
    pub params: Vec<Definition>,
    /// By `GROUP.NAME`.
    counters: Vec<(String, i64)>,
    /// The job must fail, and say this, which may be empty.
    pub fails: Option<String>,
    pub leeway: Leeway,
    pub timeout: Option<Duration>,
}

/// Seconds, or a time with units such as `2m`.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => text.parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok()),
    };
    time.filter(|time| !time.is_zero())
        .ok_or_else(|| "expected a number of seconds above 0, or a time such as 2m".into())
}

impl TestSettings {
    pub fn read(dir: &Path) -> Result<Self> {
        let (path, mut settings) = (dir.join(FILE_NAME), Self::default());
        if if_present(path.symlink_metadata())
            .context(|| format!("cannot read {}", path.display()))?
            .is_none()
        {
            return Ok(settings);
        }
        let document = Document::read(&path)?;
        let truth = |entry: TomlEntry<'_>, wanted| {
            entry.value.get_ref().as_bool().ok_or_else(|| document.wrong_type(entry, wanted))
        };
        for entry in document.entries(&document.parse()?)? {
            match entry.key {
                "params" => {
                    for (name, value) in document.pairs(entry)? {
                        if RESERVED.contains(&&*name) {
                            return Err(document.refuse(value.at, format!("a test sets {name} itself")));
                        }
                        settings.params.push(Definition::new(name, value.text));
                    }
                }
                "counters" => {
                    for (name, value) in document.pairs(entry)? {
                        let refuse = |_| {
                            document.refuse(value.at, format!("the counter {name} must be a whole number"))
                        };
                        let total = value.text.parse().map_err(refuse)?;
                        settings.counters.push((name, total));
                    }
                }
                "fails" if entry.value.get_ref().is_str() => {
                    settings.fails = Some(document.text(entry)?.text)
                }
                "fails" => {
                    settings.fails = truth(entry, "true, false or a part of the message")?.then(String::new)
                }
                "unordered" => settings.leeway.unordered = truth(entry, "true or false")?,
                "tolerance" => {
                    let tolerance = document
                        .text(entry)?
                        .text
                        .parse()
                        .ok()
                        .filter(|by: &f64| by.is_finite() && *by >= 0.0);
                    let refuse = || {
                        document.refuse(entry.at, "tolerance: expected a number of 0 or more, such as 1e-6")
                    };
                    settings.leeway.tolerance = Some(tolerance.ok_or_else(refuse)?);
                }
                "timeout" => {
                    let refuse = |cause| document.refuse(entry.at, format!("timeout: {cause}"));
                    settings.timeout = Some(parse_timeout(&document.text(entry)?.text).map_err(refuse)?);
                }
                _ => return Err(document.unknown_key(entry, KEYS)),
            }
        }
        if settings.fails.is_some() && !settings.counters.is_empty() {
            return Err(document.refuse(0, "a job that fails has no counters; remove `fails` or `counters`"));
        }
        Ok(settings)
    }

    /// A line for each counter that has another total than expected. One that was never counted is zero.
    pub fn wrong_counters(&self, counters: &Counters) -> Vec<String> {
        let found: Vec<_> =
            counters.iter().map(|(group, name, total)| (format!("{group}.{name}"), total)).collect();
        let check = |(name, expected): &(String, i64)| match found.iter().find(|(known, _)| known == name) {
            Some((_, total)) => (total != expected)
                .then(|| format!("the counter {name} is {total}, and {expected} was expected")),
            None => (*expected != 0).then(|| {
                let near = did_you_mean(name, found.iter().map(|(known, _)| known));
                format!("the counter {name} was never counted, and {expected} was expected{near}")
            }),
        };
        self.counters.iter().filter_map(check).collect()
    }
}
