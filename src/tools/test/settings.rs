//! A test's optional `test.toml`.

use std::path::Path;

use crate::flow::document::{Document, TomlEntry};
use crate::job::Definition;
use crate::messages::counters::Counters;
use crate::messages::error::{Result, did_you_mean};

pub const FILE_NAME: &str = "test.toml";
/// The parameters that every test sets for itself.
pub const RESERVED: [&str; 2] = ["input", "output"];

#[derive(Default)]
pub struct TestSettings {
    pub params: Vec<Definition>,
    /// By `GROUP.NAME`.
    counters: Vec<(String, i64)>,
    /// The job must fail, and say this, which may be empty.
    pub fails: Option<String>,
    pub unordered: bool,
}

impl TestSettings {
    pub fn read(dir: &Path) -> Result<Self> {
        let (path, mut settings) = (dir.join(FILE_NAME), Self::default());
        if path.symlink_metadata().is_err() {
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
                "unordered" => settings.unordered = truth(entry, "true or false")?,
                _ => return Err(document.unknown_key(entry, ["params", "counters", "fails", "unordered"])),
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
