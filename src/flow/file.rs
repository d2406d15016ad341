//! A flow as its file has it, before parameters are filled in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::document::{Document, Text, TomlEntry};
use super::keys::{Key, KeyKind};
use crate::messages::error::{Context, Error, Result};

#[derive(Debug)]
pub struct FlowFile {
    pub(super) document: Document,
    /// The file's folder, with no links in it.
    pub(super) dir: PathBuf,
    pub(super) defaults: BTreeMap<String, String>,
    pub(super) jobs: Vec<JobSection>,
}

/// One `[jobs.NAME]`.
#[derive(Debug)]
pub(super) struct JobSection {
    pub name: String,
    pub at: usize,
    pub values: Vec<(Key, Text)>,
    pub output: Option<(Key, Text)>,
    pub after: Vec<Text>,
}

impl FlowFile {
    /// A folder stands for its `flow.toml`.
    pub fn read(path: &Path) -> Result<Self> {
        let path = &if path.is_dir() { path.join("flow.toml") } else { path.into() };
        let document = Document::read(path)?;
        let (mut defaults, mut jobs) = (BTreeMap::new(), Vec::new());
        for entry in document.entries(&document.parse()?)? {
            match entry.key {
                "params" => defaults
                    .extend(document.pairs(entry)?.into_iter().map(|(name, value)| (name, value.text))),
                "jobs" => {
                    for job in document.table(entry)? {
                        jobs.push(JobSection::read(&document, job)?);
                    }
                }
                key if Key::find(key).is_some() => {
                    return Err(document.refuse(entry.at, format!("{key} belongs under a [jobs.NAME] line")));
                }
                _ => return Err(document.unknown_key(entry, ["params", "jobs"])),
            }
        }
        if jobs.is_empty() {
            return Err(Error::refused(format!(
                "{} has no jobs; each starts with [jobs.NAME]",
                path.display()
            )));
        }
        let dir = std::path::absolute(path)
            .and_then(|path| path.parent().unwrap_or(&path).canonicalize())
            .context(|| format!("cannot find the folder of {}", path.display()))?;
        Ok(Self { document, dir, defaults, jobs })
    }
}

impl JobSection {
    fn read(document: &Document, job: TomlEntry<'_>) -> Result<Self> {
        if job.key.contains(char::is_control) {
            return Err(
                document.refuse(job.at, format!("the job name {:?} holds a control character", job.key))
            );
        }
        let mut section =
            Self { name: job.key.into(), at: job.at, values: Vec::new(), output: None, after: Vec::new() };
        for entry in document.table(job)? {
            if entry.key == "after" {
                section.after = document.list(entry)?;
                continue;
            }
            let key = Key::find(entry.key).ok_or_else(|| {
                document.unknown_key(entry, Key::all().map(|key| key.name).chain(["after"]))
            })?;
            let values = if key.kind == KeyKind::Definition && entry.value.get_ref().is_table() {
                let joined =
                    |(name, value): (String, Text)| Text { text: format!("{name}={}", value.text), ..value };
                document.pairs(entry)?.into_iter().map(joined).collect()
            } else {
                document.list(entry)?
            };
            if values.len() > 1 && !key.repeats {
                return Err(document.wrong_type(entry, "a single value"));
            }
            let mut values = values.into_iter().map(|value| (key, value));
            match key.name {
                "output" => section.output = values.next(),
                _ => section.values.extend(values),
            }
        }
        if !section.values.iter().any(|(key, _)| key.name == "input") {
            let cause = format!("the job {} has no input, and a flow's jobs never read stdin", job.key);
            return Err(document.refuse(job.at, cause));
        }
        Ok(section)
    }
}
