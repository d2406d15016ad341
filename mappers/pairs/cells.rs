//! Cuts one line into cells, at the separator that the line itself shows.

use std::io::{Cursor, SeekFrom};

use crate::mappers::common::failure::Cause;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Separator {
    /// The first of the others that the row holds outside quotes
    Auto = 0,
    Tab = b'\t' as isize,
    Semicolon = b';' as isize,
    Comma = b',' as isize,
    Space = b' ' as isize,
}

/// A semicolon comes before a comma because files with decimal commas use it.
const BY_RANK: [Separator; 4] = [Separator::Tab, Separator::Semicolon, Separator::Comma, Separator::Space];
const QUOTE: u8 = 1 << 4;
const CONTROL: u8 = 1 << 5;
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();

/// For each byte, the bit of its rank as a separator, or `QUOTE`, or `CONTROL`.
const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    classes.split_at_mut(b' ' as usize).0.copy_from_slice(&[CONTROL; b' ' as usize]);
    classes[b'"' as usize] = QUOTE;
    let mut rank = 0;
    while rank < BY_RANK.len() {
        classes[BY_RANK[rank] as usize] = 1 << rank;
        rank += 1;
    }
    classes
};

/// A line's first two cells, trimmed.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub has_more: bool,
    pub has_quotes: bool,
    pub separator: Separator,
}

impl<'a> Row<'a> {
    #[inline]
    fn new(cells: impl Iterator<Item = &'a [u8]>, separator: Separator, has_quotes: bool) -> Self {
        let mut cells = cells.map(trim);
        let key = cells.next().unwrap_or_default();
        // People line up columns with runs of tabs or spaces.
        let aligned = matches!(separator, Separator::Tab | Separator::Space);
        let value = cells.find(|cell| !(aligned && cell.is_empty())).unwrap_or_default();
        Self { key, value, has_more: cells.any(|cell| !cell.is_empty()), has_quotes, separator }
    }
}

pub struct Cutter {
    separator: Separator,
    /// One for each of `BY_RANK`, made when a line with quotes first needs it.
    parsers: [Option<csv::Reader<Cursor<Vec<u8>>>>; 4],
    record: csv::ByteRecord,
}

impl Cutter {
    pub fn new(separator: Separator) -> Self {
        Self { separator, parsers: Default::default(), record: csv::ByteRecord::new() }
    }

    #[inline]
    pub fn cut<'a>(&'a mut self, line: &'a [u8]) -> Result<Row<'a>, Cause> {
        let line = trim(line);
        let classes = line.iter().fold(0, |classes, &byte| classes | CLASSES[usize::from(byte)]);
        if classes & CONTROL != 0 {
            return Err("the row holds a control character");
        }
        if classes & QUOTE != 0 {
            return self.cut_quoted(line);
        }
        let separator = BY_RANK[self.rank(classes)];
        Ok(Row::new(line.split(|&byte| byte == separator as u8), separator, false))
    }

    #[inline]
    fn rank(&self, classes: u8) -> usize {
        let classes =
            if self.separator == Separator::Auto { classes } else { CLASSES[self.separator as usize] };
        (classes.trailing_zeros() as usize).min(BY_RANK.len() - 1)
    }

    fn cut_quoted(&mut self, line: &[u8]) -> Result<Row<'_>, Cause> {
        let rank = self.rank(classes_outside_quotes(line)?);
        let separator = BY_RANK[rank];
        let parser = self.parsers[rank].get_or_insert_with(|| {
            let mut builder = csv::ReaderBuilder::new();
            builder
                .delimiter(separator as u8)
                .has_headers(false)
                .flexible(true)
                .from_reader(Cursor::default())
        });
        line.clone_into(parser.get_mut().get_mut());
        parser
            .seek_raw(SeekFrom::Start(0), csv::Position::new())
            .and_then(|()| parser.read_byte_record(&mut self.record))
            .map_err(|_| "the row is not valid CSV")?;
        let mut row = Row::new(self.record.iter(), separator, true);
        // In CSV a space before a quote makes the quote data, which nobody means in `"tom", "80"`.
        if let [b'"', inner @ .., b'"'] = row.value {
            row.value = trim(inner);
        }
        if row.key.contains(&b'\t') { Err("the key holds a tab") } else { Ok(row) }
    }
}

/// A quote opens a field only at the field's start, so the one in `5" disk` is data.
fn classes_outside_quotes(line: &[u8]) -> Result<u8, Cause> {
    let (mut classes, mut inside, mut may_open) = (0, false, true);
    for &byte in line {
        let class = CLASSES[usize::from(byte)];
        if class == QUOTE && (inside || may_open) {
            (inside, may_open) = (!inside, true);
        } else if !inside {
            classes |= class;
            may_open = class != 0 && class != QUOTE;
        }
    }
    if inside { Err("a quote is not closed, and a field cannot hold a line break") } else { Ok(classes) }
}

/// Leaves tabs, which mark empty cells.
#[inline]
fn trim(mut text: &[u8]) -> &[u8] {
    while let Some(rest) = text.strip_prefix(b" ").or_else(|| text.strip_prefix(NO_BREAK_SPACE)) {
        text = rest;
    }
    while let [rest @ .., b' ' | b'\r'] | [rest @ .., 0xc2, 0xa0] = text {
        text = rest;
    }
    text
}
