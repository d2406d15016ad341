//! Putting a row's values together as a line, and passing such lines on in blocks.

use std::collections::HashMap;
use std::io;
use std::mem;
use std::path::Path;

use super::folders;
use super::options::Table;
use crate::format::lines::{Cut, Lines};
use crate::format::record::{RecordSink, malformed};
use crate::format::row_style::RowStyle;
use crate::messages::show;

/// Small enough to stay in the cache.
const BLOCK: usize = 128 << 10;

pub struct Rows<'a> {
    /// For each value in a line: the fixed text before it, and its column in the file.
    cells: Vec<(Vec<u8>, usize)>,
    /// The fixed text after the last.
    end: Vec<u8>,
    max_record: usize,
    sink: &'a mut dyn RecordSink,
    block: Vec<u8>,
    in_block: u64,
    passed_rows: u64,
    passed_bytes: u64,
}

impl<'a> Rows<'a> {
    /// For the rows of `file`, whose own columns are `names`.
    pub fn new(
        table: &Table,
        file: &Path,
        names: &[&str],
        max_record: usize,
        sink: &'a mut dyn RecordSink,
    ) -> io::Result<Self> {
        let mut from_folders = folders::columns_of(file);
        from_folders.retain(|column| table.format.has_column_folders() && !names.contains(&&*column.name));
        let all: Vec<&str> =
            names.iter().copied().chain(from_folders.iter().map(|column| &*column.name)).collect();

        let style = table.style;
        let (open, between, close) =
            if style == RowStyle::Json { ("{", b',', "}\n") } else { ("", b'\t', "\n") };
        let (mut cells, mut text) = (Vec::new(), Vec::from(open));
        for (place, column) in chosen(&all, table.columns.as_deref())?.into_iter().enumerate() {
            text.extend((place > 0).then_some(between));
            if style == RowStyle::Json {
                style.string(all[column].as_bytes(), &mut text);
                text.push(b':');
            }
            match column.checked_sub(names.len()).map(|folder| &from_folders[folder].value) {
                None => cells.push((mem::take(&mut text), column)),
                Some(Some(value)) => style.string(value.as_bytes(), &mut text),
                Some(None) => text.extend_from_slice(style.null()),
            }
        }
        text.extend_from_slice(close.as_bytes());
        Ok(Self {
            cells,
            end: text,
            max_record,
            sink,
            block: Vec::new(),
            in_block: 0,
            passed_rows: 0,
            passed_bytes: 0,
        })
    }

    /// The file's columns that a line holds.
    #[cfg(feature = "parquet")]
    pub fn columns(&self) -> Vec<usize> {
        self.cells.iter().map(|(_, column)| *column).collect()
    }

    /// Adds a line. `print` appends the value of a column.
    #[inline(always)]
    pub fn add(&mut self, mut print: impl FnMut(usize, &mut Vec<u8>)) -> io::Result<()> {
        let start = self.block.len();
        for (before, column) in &self.cells {
            self.block.extend_from_slice(before);
            print(*column, &mut self.block);
        }
        self.block.extend_from_slice(&self.end);
        if self.block.len() - start - 1 > self.max_record {
            return Err(self.too_long(start));
        }
        self.in_block += 1;
        if self.block.len() >= BLOCK { self.pass_block() } else { Ok(()) }
    }

    /// Returns the number of lines.
    pub fn finish(mut self) -> io::Result<u64> {
        if self.in_block > 0 {
            self.pass_block()?;
        }
        Ok(self.passed_rows)
    }

    fn pass_block(&mut self) -> io::Result<()> {
        let cut = Cut::Offsets(self.passed_bytes);
        self.sink.lines(&Lines { bytes: &self.block, count: self.in_block, cut, origin: None })?;
        self.passed_rows += mem::take(&mut self.in_block);
        self.passed_bytes += self.block.len() as u64;
        self.block.clear();
        Ok(())
    }

    fn too_long(&self, start: usize) -> io::Error {
        malformed(format!(
            "a row is longer than the limit of {} bytes, which -maxRecord raises: {}",
            self.max_record,
            show::line(&self.block[start..])
        ))
    }
}

/// The place in `all` of each `wanted` column.
fn chosen(all: &[&str], wanted: Option<&[String]>) -> io::Result<Vec<usize>> {
    if let Some(name) = repeated(all) {
        return Err(malformed(format!("two of its columns have the name {}", show::quoted(name))));
    }
    let Some(wanted) = wanted else { return Ok((0..all.len()).collect()) };
    let lacks = |name| {
        let listed: Vec<_> = all.iter().map(show::quoted).collect();
        malformed(format!("it has no column {}; its columns are {}", show::quoted(name), listed.join(", ")))
    };
    let places: HashMap<&str, usize> = all.iter().copied().zip(0..).collect();
    wanted.iter().map(|name| places.get(name.as_str()).copied().ok_or_else(|| lacks(name))).collect()
}

/// The first name that comes a second time.
pub fn repeated<T: AsRef<str>>(names: &[T]) -> Option<&str> {
    let mut seen = std::collections::HashSet::new();
    names.iter().map(AsRef::as_ref).find(|name| !seen.insert(*name))
}
