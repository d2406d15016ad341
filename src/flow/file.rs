//! A flow as its file has it, before parameters are filled in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::document::{Document, Text, TomlEntry};
use super::keys::{Key, KeyKind};
use crate::messages::error::{Context, Error, Result, did_you_mean};

/// The keys of a job that are not among its flags.
const OWN_KEYS: [&str; 6] = ["after", "workers", "fixedReducers", "repeat", "start", "until"];

#[derive(Clone, Debug)]
pub struct FlowFile {
    pub(super) document: Document,
    /// The file's folder, with no links in it.
    pub dir: PathBuf,
    pub(super) defaults: BTreeMap<String, String>,
    pub(super) jobs: Vec<JobSection>,
}

/// One `[jobs.NAME]`.
#[derive(Clone, Debug, Default)]
pub(super) struct JobSection {
    pub name: String,
    pub at: usize,
    pub values: Vec<(Key, Text)>,
    pub output: Option<(Key, Text)>,
    pub after: Vec<Text>,
    pub workers: Option<Text>,
    pub fixed_reducers: Option<Text>,
    pub repeat: Option<Text>,
    pub start: Option<Text>,
    pub until: Option<Text>,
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
                key if Key::find(key).is_some() || OWN_KEYS.contains(&key) => {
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

    /// The same flow, as if its file lay in `dir`.
    pub fn moved_to(&self, dir: PathBuf) -> Self {
        Self { dir, ..self.clone() }
    }
}

impl JobSection {
    fn read(document: &Document, job: TomlEntry<'_>) -> Result<Self> {
        if job.key.contains(char::is_control) {
            return Err(
                document.refuse(job.at, format!("the job name {:?} holds a control character", job.key))
            );
        }
        let mut section = Self { name: job.key.into(), at: job.at, ..Self::default() };
        for entry in document.table(job)? {
            match entry.key {
                "after" => section.after = document.list(entry)?,
                "workers" => section.workers = Some(document.text(entry)?),
                "fixedReducers" => section.fixed_reducers = Some(document.text(entry)?),
                "repeat" => section.repeat = Some(document.text(entry)?),
                "start" => section.start = Some(document.text(entry)?),
                "until" => section.until = Some(document.text(entry)?),
                _ => section.add_flag(document, entry)?,
            }
        }
        if !section.values.iter().any(|(key, _)| key.name == "input") {
            let cause = format!("the job {} has no input, and a flow's jobs never read stdin", job.key);
            return Err(document.refuse(job.at, cause));
        }
        if let (None, Some(value)) = (&section.repeat, section.start.as_ref().or(section.until.as_ref())) {
            return Err(document.refuse(value.at, "start and until belong to a loop; add repeat = N"));
        }
        Ok(section)
    }

    fn add_flag(&mut self, document: &Document, entry: TomlEntry<'_>) -> Result<()> {
        let is_table = entry.value.get_ref().is_table();
        let key = match Key::find(entry.key) {
            Some(key) => key,
            None if is_table || entry.key.contains('.') => return Err(misplaced_property(document, entry)),
            None => return Err(document.unknown_key(entry, Key::all().map(|key| key.name).chain(OWN_KEYS))),
        };
        let values = if key.kind == KeyKind::Definition && is_table {
            let joined =
                |(name, value): (String, Text)| Text { text: format!("{name}={}", value.text), ..value };
            document.pairs(entry)?.into_iter().map(joined).collect()
        } else if is_table {
            return Err(misplaced_property(document, entry));
        } else {
            document.list(entry)?
        };
        if values.len() > 1 && !key.repeats {
            return Err(document.wrong_type(entry, "a single value"));
        }
        let mut values = values.into_iter().map(|value| (key, value));
        match key.name {
            "output" => self.output = values.next(),
            _ => self.values.extend(values),
        }
        Ok(())
    }
}

/// For a dotted name among a job's keys, which TOML reads as tables unless it is quoted.
fn misplaced_property(document: &Document, entry: TomlEntry<'_>) -> Error {
    let inner = document.pairs(entry).unwrap_or_default();
    let name = inner.first().map_or(entry.key.into(), |(rest, _)| format!("{}.{rest}", entry.key));
    let near = did_you_mean(entry.key, Key::all().map(|key| key.name).filter(|key| *key != entry.key));
    document.refuse(
        entry.at,
        format!("unknown key {name}; a property goes under D, as in D = {{ \"{name}\" = ... }}{near}"),
    )
}
