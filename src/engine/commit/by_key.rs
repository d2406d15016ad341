//! `-outputByKey`: each record's value goes under a folder named after its key.

use std::collections::HashMap;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::part_files::PartFiles;
use crate::format::kind::{Kind, Schema};
use crate::format::output::PartWriter;
use crate::format::record::RecordSink;
use crate::messages::error::Result;

/// Values are gathered, so that keys in any order need one open file and few calls.
const MOST_GATHERED: usize = 8 << 20;
const LONGEST_NAME: usize = 200;

pub struct ByKey {
    files: PartFiles,
    schema: Schema,
    bytes: Vec<u8>,
    /// Each gathered key's number, and the values under each number.
    numbers: foldhash::HashMap<Vec<u8>, usize>,
    values: Vec<Vec<Range<usize>>>,
    size: usize,

    /// The file of the key that came last stays open, since sorted keys go on where they stopped.
    open: Option<(Vec<u8>, Box<dyn PartWriter>)>,
}

impl ByKey {
    pub fn new(files: PartFiles, schema: Schema) -> Self {
        Self {
            files,
            schema,
            bytes: Vec::new(),
            numbers: HashMap::default(),
            values: Vec::new(),
            size: 0,
            open: None,
        }
    }

    fn write_gathered(&mut self) -> Result<()> {
        let mut keys: Vec<_> = self.numbers.drain().collect();
        keys.sort_unstable_by_key(|(_, number)| *number);
        for (key, number) in keys {
            let mut writer = match self.open.take() {
                Some((open, writer)) if open == key => writer,
                other => {
                    other.map(|(_, writer)| writer.finish()).transpose()?;
                    self.writer(&key)?
                }
            };
            self.values[number]
                .iter()
                .try_for_each(|value| writer.record(&[], &self.bytes[value.clone()]))?;
            self.open = Some((key, writer));
        }
        self.bytes.clear();
        self.values.clear();
        self.size = 0;
        Ok(())
    }

    fn writer(&self, key: &[u8]) -> Result<Box<dyn PartWriter>> {
        let (files, settings) = (&self.files, &self.files.settings);
        let folder = PathBuf::from(folder_name(self.schema.key.for_text_stage(key, &mut Vec::new())?));
        let is_there = |name: &Path| files.folder.join(name).try_exists();
        let mut name = folder.join(files.name(None));
        // Only plain text can be reopened; anything else goes on in a new file.
        let append = is_there(&name)? && settings.output_format.is_text() && settings.output_codec.is_none();
        let mut continuation = 0;
        while !append && is_there(&name)? {
            continuation += 1;
            name = folder.join(files.name(Some(continuation)));
        }
        files.writer(files.open(&name, append)?, Schema { key: Kind::Null, ..self.schema })
    }
}

impl PartWriter for ByKey {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.write_gathered()?;
        self.open.map_or(Ok(()), |(_, writer)| writer.finish())
    }
}

impl RecordSink for ByKey {
    fn record(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let number = self.numbers.get(key).copied().unwrap_or_else(|| {
            self.numbers.insert(key.into(), self.values.len());
            self.values.push(Vec::new());
            self.size += key.len() + 128;
            self.values.len() - 1
        });
        self.values[number].push(self.bytes.len()..self.bytes.len() + value.len());
        self.bytes.extend_from_slice(value);
        self.size += value.len() + size_of::<Range<usize>>();
        if self.size >= self.files.memory.min(MOST_GATHERED) {
            self.write_gathered()?;
        }
        Ok(())
    }
}

/// A name that no other key has, that stays one visible folder, and that can be read back as `%XX` escapes.
fn folder_name(key: &[u8]) -> String {
    let mut name = String::new();
    let escape =
        |name: &mut String, bytes: &[u8]| name.extend(bytes.iter().map(|byte| format!("%{byte:02X}")));
    for chunk in key.utf8_chunks() {
        for letter in chunk.valid().chars() {
            if matches!(letter, '/' | '%')
                || letter.is_control()
                || (name.is_empty() && matches!(letter, '.' | '_'))
            {
                escape(&mut name, letter.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                name.push(letter);
            }
        }
        escape(&mut name, chunk.invalid());
    }
    match name.len() {
        0 => "%empty".into(),
        1..=LONGEST_NAME => name,
        _ => format!(
            "{}%-{}",
            &name[..name.floor_char_boundary(LONGEST_NAME)],
            &blake3::hash(key).to_hex()[..32]
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_one_name_of_its_own() {
        let cases: [(&[u8], &str); 6] = [
            (b"../x", "%2E.%2Fx"),
            (b"", "%empty"),
            (b"%empty", "%25empty"),
            (b"_SUCCESS", "%5FSUCCESS"),
            (b"\xff\0", "%FF%00"),
            ("é a".as_bytes(), "é a"),
        ];
        for (key, name) in cases {
            assert_eq!(folder_name(key), name);
        }
        let (one, other) = (folder_name(&[b'a'; 300]), folder_name(&[b'a'; 301]));
        assert!(one != other && one.len() <= 255);
    }
}
