//! A job's properties: their precedence, their old names and `${...}` in their values.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::command::CommandLine;
use super::conf_file::{ConfEntry, parse_conf};
use super::flags::Job;
use super::property_table::{self, PROPERTIES, Support};
use super::size::parse_size;
use super::{sort_by, task_variables};
use crate::format::codec::Codec;
use crate::messages::error::{Context, Error, Result, nearest};
use crate::storage::KeptStreams;

pub const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
pub const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
/// Hadoop's limit on the steps of one expansion.
const MAX_EXPANSIONS: usize = 20;
/// Values may double with each step, so their length needs a limit too.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

/// Values by current name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Properties(BTreeMap<String, Vec<u8>>);

impl Properties {
    /// Collects the properties of `job`, whose relative paths start at `dir`, and expands all but the `verbatim` ones.
    pub fn of(job: &Job, dir: &Path, verbatim: &[String], streams: &KeptStreams) -> Result<Self> {
        let mut raw = Self::default();
        let mut finals = HashSet::new();
        for path in &job.conf {
            let file = streams.plain(&dir.join(path), &CancellationToken::new()).and_then(File::open);
            let file = file.context(|| format!("cannot read -conf {}", path.display()))?;
            let found = parse_conf(file)
                .map_err(|cause| Error::refused(format!("-conf {}: {cause}", path.display())))?;
            for ConfEntry { name, value, is_final } in found {
                let name = current_name(&name);
                if !finals.contains(name) {
                    raw.set(name, value);
                }
                finals.extend(is_final.then(|| name.to_owned()));
            }
        }
        if let Some(url) = &job.fs {
            raw.set("fs.defaultFS", url.as_str());
        }
        for definition in job.define.iter().chain(&job.jobconf) {
            raw.set(&definition.name, definition.value.as_bytes());
        }
        if let Some(io) = &job.io {
            for boundary in ["map.input", "map.output", "reduce.input", "reduce.output"] {
                raw.set(&format!("stream.{boundary}"), io.as_str());
            }
        }
        if let Some(reader) = &job.inputreader {
            let mut parts = reader.split(',');
            raw.set("stream.recordreader.class", parts.next().unwrap_or_default());
            for (name, value) in parts.map(|part| part.split_once('=').unwrap_or((part, ""))) {
                raw.set(&format!("stream.recordreader.{name}"), value);
            }
        }
        if let Some(name) = &job.compress {
            let unknown = || {
                Error::refused(format!("-compress {name}: expected gz, zst, xz, bz2, snappy, lz4 or deflate"))
            };
            raw.set(COMPRESS, "true");
            raw.set(CODEC, Codec::from_class(name).ok_or_else(unknown)?.class_name());
        }
        if let Some(count) = job.num_reduce_tasks {
            raw.set("mapreduce.job.reduces", count.to_string());
        }
        if job.reducer.as_ref().is_some_and(CommandLine::is_none) {
            raw.set("mapreduce.job.reduces", "0");
        }
        let expand = |(name, value): (&String, &Vec<u8>)| {
            let is_verbatim = verbatim.iter().any(|other| current_name(other) == name);
            Ok((name.clone(), if is_verbatim { value.clone() } else { raw.expand(name, value)? }))
        };
        let mut properties = Self(raw.0.iter().map(expand).collect::<Result<_>>()?);
        for (list, variables) in task_variables::lists(&properties.0)? {
            properties.set(list, variables);
        }
        properties.add_sort_by(job)?;
        Ok(properties)
    }

    fn add_sort_by(&mut self, job: &Job) -> Result<()> {
        let separator = self.bytes("stream.map.output.field.separator");
        for (name, value) in sort_by::properties(job, separator).map_err(Error::refused)? {
            if let Some(given) = self.given(name).filter(|given| !sort_by::agree(given, &value)) {
                let given = String::from_utf8_lossy(given);
                return Err(Error::refused(format!(
                    "-sortBy conflicts with {name}={given}; leave out one of them"
                )));
            }
            if !value.is_empty() {
                self.set(name, value);
            }
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(current_name(name).into(), value.into());
    }

    /// The properties that were set.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_slice()))
    }

    /// The value that the user gave. As in Hadoop, an empty one counts as none.
    pub fn given(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice).filter(|value| !value.is_empty())
    }

    /// The given value, or else the table's default, which may be empty.
    pub fn bytes(&self, name: &str) -> &[u8] {
        let known = property_table::find(name);
        debug_assert!(known.is_some_and(|known| known.name == name), "{name} is not in the table");
        self.given(name).unwrap_or(known.map_or(&[], |known| known.default.as_bytes()))
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(name)).trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// The value as read by `parse`, whose error says what was expected.
    pub fn parsed<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        parse(&text).map(Some).map_err(|cause| Error::refused(format!("{name}={text}: {cause}")))
    }

    pub fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<Option<T>> {
        self.parsed(name, |text| match whole_number(text) {
            Some(number) => T::try_from(number).map_err(|_| "the number is out of range".into()),
            None => Err("expected a whole number".into()),
        })
    }

    /// A size, where zero or less means none.
    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        let parse = |text: &str| match whole_number(text) {
            Some(number) => Ok(u64::try_from(number).ok().filter(|size| *size > 0)),
            None => parse_size(text).map(Some),
        };
        Ok(self.parsed(name, parse)?.flatten())
    }

    /// As in Hadoop, any other word than `true` and `false` means the default. `vet` warns of it.
    pub fn flag(&self, name: &str) -> Option<bool> {
        let default = || property_table::find(name)?.default.parse().ok();
        boolean(self.bytes(name)).or_else(default)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    /// Refuses what would change the result, and returns warnings about what will have no effect.
    pub fn vet(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (name, value) in self.iter().filter(|(_, value)| !value.is_empty()) {
            match property_table::find(name) {
                Some(known) if known.support == Support::Refused => {
                    let value = String::from_utf8_lossy(value);
                    return Err(Error::refused(format!("{name}={value} is not supported: {}", known.about)));
                }
                Some(known) if known.support == Support::Warned && value != b"0" => {
                    warnings.push(format!("{name} has no effect: {}", known.about));
                }
                Some(known) if known.is_flag() && boolean(value).is_none() => warnings.push(format!(
                    "{name}={} has no effect, as in Hadoop: expected true or false",
                    String::from_utf8_lossy(value)
                )),
                Some(_) if is_typed_escape(name, value) => warnings.push(format!(
                    "{name}={0} is a backslash and plain characters, as in Hadoop; to have the shell turn it into bytes, type $'{0}'",
                    String::from_utf8_lossy(value)
                )),
                Some(_) if name == CODEC && !self.is_on(COMPRESS) => {
                    warnings.push(format!("{CODEC} has no effect without -D {COMPRESS}=true; -compress sets both"));
                }
                Some(_) => {}
                None => warnings.extend(
                    misspelt(name)
                        .map(|meant| format!("{name} is not a known property; did you mean {meant}?")),
                ),
            }
        }
        Ok(warnings)
    }

    /// Replaces `${name}` and `${env.NAME}`, up to the first that is unknown. `owner` is for the error.
    pub fn expand(&self, owner: &str, value: &[u8]) -> Result<Vec<u8>> {
        let mut value = value.to_vec();
        for _ in 0..=MAX_EXPANSIONS {
            let Some((start, name)) = first_variable(&value) else { return Ok(value) };
            let whole = start..start + name.len() + 3;
            match self.variable(&String::from_utf8_lossy(name)) {
                // A value that mentions itself stays as it is.
                Some(found) if memmem::find(&found, &value[whole.clone()]).is_none() => {
                    drop(value.splice(whole, found))
                }
                _ => return Ok(value),
            }
            if value.len() > MAX_EXPANDED_BYTES {
                break;
            }
        }
        Err(Error::refused(format!(
            "{owner}: expanding ${{...}} takes more than {MAX_EXPANSIONS} steps or 16 MiB"
        )))
    }

    fn variable(&self, name: &str) -> Option<Vec<u8>> {
        let environment = |name: &str| std::env::var_os(name).map(OsStringExt::into_vec);
        if let Some(rest) = name.strip_prefix("env.") {
            let Some((name, default)) = rest.split_once('-') else { return environment(rest) };
            let found = match name.strip_suffix(':') {
                Some(name) => environment(name).filter(|value| !value.is_empty()),
                None => environment(name),
            };
            return found.or_else(|| Some(default.into()));
        }
        match name {
            "user.name" => Some(crate::sys::user_name().into()),
            "user.home" => environment("HOME"),
            "user.dir" => std::env::current_dir().ok().map(|dir| dir.into_os_string().into_vec()),
            "java.io.tmpdir" => Some(std::env::temp_dir().into_os_string().into_vec()),
            "line.separator" => Some("\n".into()),
            _ => match property_table::find(name) {
                Some(known) => Some(self.bytes(known.name).to_vec()).filter(|value| !value.is_empty()),
                None => self.0.get(name).cloned(),
            },
        }
    }
}

/// Whether a separator or delimiter holds something like `\t` or `\001`.
fn is_typed_escape(name: &str, value: &[u8]) -> bool {
    (name.ends_with("separator") || name.ends_with("delimiter"))
        && value
            .windows(2)
            .any(|pair| matches!(pair, [b'\\', b't' | b'n' | b'r' | b'x' | b'u' | b'0'..=b'3']))
}

/// Decimal or, as Hadoop allows, hexadecimal.
fn whole_number(text: &str) -> Option<i64> {
    let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    hex.map_or_else(|| text.parse(), |digits| i64::from_str_radix(digits, 16)).ok()
}

fn boolean(value: &[u8]) -> Option<bool> {
    str::from_utf8(value).ok()?.trim().to_ascii_lowercase().parse().ok()
}

fn current_name(name: &str) -> &str {
    property_table::find(name).map_or(name, |known| known.name)
}

/// Where the first `${name}` starts, and its name.
fn first_variable(value: &[u8]) -> Option<(usize, &[u8])> {
    memmem::find_iter(value, b"${").find_map(|start| {
        let rest = &value[start + 2..];
        let length = rest.iter().position(|byte| b"}$ ".contains(byte))?;
        (length > 0 && rest[length] == b'}').then(|| (start, &rest[..length]))
    })
}

/// The honoured property that `name` is probably a slip for. Users' own short names are left alone.
fn misspelt(name: &str) -> Option<&'static str> {
    if task_variables::is_variable(name) {
        return None;
    }
    let honoured = PROPERTIES.iter().filter(|known| known.support == Support::Honoured);
    let near =
        nearest(name, honoured.flat_map(|known| [known.name, known.old]).filter(|known| known.len() > 12))?;
    (strsim::osa_distance(&name.to_lowercase(), &near.to_lowercase()) <= 2).then_some(near)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Definition;

    fn properties(pairs: &[(&str, &str)]) -> Result<Properties> {
        let define = pairs.iter().map(|(name, value)| Definition::new(*name, value)).collect();
        Properties::of(&Job { define, ..Job::default() }, Path::new("."), &[], &KeptStreams::default())
    }

    #[test]
    fn old_and_new_names_are_one_property() {
        let found = properties(&[("mapreduce.job.reduces", "2"), ("mapred.reduce.tasks", "3")]).unwrap();
        assert_eq!(found.number::<u32>("mapreduce.job.reduces").unwrap(), Some(3));
    }

    #[test]
    fn expansion_stops_at_the_first_unknown_name() {
        let found =
            properties(&[("a", "${b}${env.NO_SUCH_NAME:-d}${c}${b}"), ("b", "1"), ("me", "x${me}")]).unwrap();
        assert_eq!(found.given("a").unwrap(), b"1d${c}${b}");
        assert_eq!(found.given("me").unwrap(), b"x${me}");
        assert!(properties(&[("a", "${b}"), ("b", "${a}")]).is_err());
    }

    #[test]
    fn a_misspelt_name_gets_a_suggestion() {
        let warnings =
            properties(&[("mapred.text.key.partitioner.option", "-k1"), ("my.own", "1")]).unwrap().vet();
        assert_eq!(
            warnings.unwrap(),
            [
                "mapred.text.key.partitioner.option is not a known property; did you mean mapred.text.key.partitioner.options?"
            ]
        );
    }
}
