//! A TOML file whose mistakes are reported by line.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::messages::error::{Context, Error, Result, did_you_mean};

const MAX_BYTES: u64 = 16 << 20;
const MAX_KEY_BYTES: usize = 255;

#[derive(Clone, Debug)]
pub struct Document {
    pub path: PathBuf,
    text: String,
}

/// A key with its value.
#[derive(Clone, Copy)]
pub struct TomlEntry<'a> {
    pub key: &'a str,
    /// The key's offset in the file.
    pub at: usize,
    pub value: &'a Spanned<DeValue<'a>>,
}

/// A single value, as text.
#[derive(Clone, Debug)]
pub struct Text {
    pub text: String,
    pub at: usize,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let decode = |file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        File::open(path)
            .and_then(|file| decode(file).take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .context(|| format!("cannot read {}", path.display()))?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::refused(format!("{} is over the limit of 16 MiB", path.display())));
        }
        let document = Self { path: path.into(), text: String::from_utf8_lossy(&bytes).into() };
        match str::from_utf8(&bytes) {
            Ok(_) => Ok(document),
            Err(error) => {
                Err(document.refuse(error.valid_up_to(), "this is not UTF-8; save the file as UTF-8"))
            }
        }
    }

    pub fn parse(&self) -> Result<DeTable<'_>> {
        DeTable::parse(&self.text).map(Spanned::into_inner).map_err(|error| {
            let Some(span) = error.span() else {
                return Error::refused(format!(
                    "{} is not valid TOML: {}",
                    self.path.display(),
                    error.message()
                ));
            };
            let hint = self
                .dotted_name_at(span.start)
                .map(|name| format!("; TOML takes each dot in a name for a table, so quote it: \"{name}\""));
            self.refuse(
                span.start,
                format!("this is not valid TOML: {}{}", error.message(), hint.unwrap_or_default()),
            )
        })
    }

    /// The key at this offset, if it has dots and no quotes. `a.b = 1` and `a.b.c = 2` cannot stand together.
    fn dotted_name_at(&self, at: usize) -> Option<&str> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        let (before, rest) = self.text.split_at(self.text.get(..at)?.trim_end_matches(is_plain).len());
        let (name, after) = rest.split_at(rest.find(|letter| !is_plain(letter))?);
        let starts_entry =
            before.is_empty() || before.trim_end_matches([' ', '\t']).ends_with(['\n', '{', ',']);
        let name = name.strip_prefix("D.").unwrap_or(name);
        (starts_entry && name.contains('.') && after.trim_start().starts_with('=')).then_some(name)
    }

    /// An error about the line that holds the offset `at`.
    pub fn refuse(&self, at: usize, cause: impl Display) -> Error {
        let line = 1 + self.text.bytes().take(at).filter(|byte| *byte == b'\n').count();
        Error::refused(format!("{}, line {line}: {cause}", self.path.display()))
    }

    pub fn unknown_key<'a>(&self, entry: TomlEntry<'_>, known: impl IntoIterator<Item = &'a str>) -> Error {
        self.refuse(entry.at, format!("unknown key {}{}", entry.key, did_you_mean(entry.key, known)))
    }

    /// In the file's order.
    pub fn entries<'a>(&self, table: &'a DeTable<'a>) -> Result<Vec<TomlEntry<'a>>> {
        let mut entries: Vec<_> = table
            .iter()
            .map(|(key, value)| TomlEntry { key: key.get_ref(), at: key.span().start, value })
            .collect();
        entries.sort_by_key(|entry| entry.at);
        match entries.iter().find(|entry| entry.key.is_empty() || entry.key.len() > MAX_KEY_BYTES) {
            Some(entry) => Err(self.refuse(entry.at, format!("a name must have 1 to {MAX_KEY_BYTES} bytes"))),
            None => Ok(entries),
        }
    }

    pub fn table<'a>(&self, entry: TomlEntry<'a>) -> Result<Vec<TomlEntry<'a>>> {
        self.entries(entry.value.get_ref().as_table().ok_or_else(|| self.wrong_type(entry, "a table"))?)
    }

    /// A table's values by their whole names, so that `a.b = 1` and `"a.b" = 1` are the same.
    pub fn pairs(&self, entry: TomlEntry<'_>) -> Result<Vec<(String, Text)>> {
        let mut pairs = Vec::new();
        let mut pending = vec![(String::new(), entry)];
        while let Some((outer, table)) = pending.pop() {
            for entry in self.table(table)? {
                let name = format!("{outer}{}", entry.key);
                if name.len() > MAX_KEY_BYTES {
                    return Err(self.refuse(
                        entry.at,
                        format!("a dotted name is over the limit of {MAX_KEY_BYTES} bytes"),
                    ));
                } else if entry.value.get_ref().is_table() {
                    pending.push((name + ".", entry));
                } else {
                    pairs.push((name, self.text(entry)?));
                }
            }
        }
        pairs.sort_by_key(|(_, value)| value.at);
        Ok(pairs)
    }

    /// One value, or a list of them.
    pub fn list(&self, entry: TomlEntry<'_>) -> Result<Vec<Text>> {
        match entry.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| self.text(TomlEntry { value, ..entry })).collect(),
            None => Ok(vec![self.text(entry)?]),
        }
    }

    pub fn text(&self, entry: TomlEntry<'_>) -> Result<Text> {
        let at = entry.value.span().start;
        let text = match entry.value.get_ref() {
            DeValue::String(text) => text.to_string(),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix())
                .map_err(|error| self.refuse(at, format!("{}: {error}", entry.key)))?
                .to_string(),
            DeValue::Float(number) => number.as_str().into(),
            DeValue::Boolean(truth) => truth.to_string(),
            DeValue::Datetime(time) => time.to_string(),
            DeValue::Array(_) | DeValue::Table(_) => return Err(self.wrong_type(entry, "a single value")),
        };
        if text.contains('\0') {
            return Err(self.refuse(at, format!("{} holds a NUL character", entry.key)));
        }
        Ok(Text { text, at })
    }

    pub fn wrong_type(&self, entry: TomlEntry<'_>, wanted: &str) -> Error {
        let found = entry.value.get_ref().type_str();
        self.refuse(entry.at, format!("{} must be {wanted}, and this is a TOML {found}", entry.key))
    }
}
