//! Cutting one row of a CSV file into fields.

use std::ops::Range;

use memchr::{memchr, memchr2};
use wide::u8x16;

use crate::format::row_style::RowStyle;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// It holds nothing that a line would have to escape.
    Plain,
    AsTyped,
    /// It stood between quotes, and so its own are doubled.
    Quoted,
}

pub struct Field {
    pub range: Range<usize>,
    form: Form,
}

impl Field {
    /// Appends its value, given the bytes that its row started.
    #[inline(always)]
    pub fn print(&self, row: &[u8], style: RowStyle, out: &mut Vec<u8>) {
        let text = &row[self.range.clone()];
        style.quote(out);
        match self.form {
            Form::Plain => out.extend_from_slice(text),
            Form::AsTyped => style.escape(text, out),
            Form::Quoted => between_doubled_quotes(text).for_each(|part| style.escape(part, out)),
        }
        style.quote(out);
    }

    pub fn value(&self, row: &[u8]) -> Vec<u8> {
        let text = &row[self.range.clone()];
        match self.form {
            Form::Quoted => between_doubled_quotes(text).flatten().copied().collect(),
            Form::Plain | Form::AsTyped => text.to_vec(),
        }
    }

    /// Whether it starts with a quote, and goes on after the closing one.
    pub fn has_stray_quotes(&self, row: &[u8]) -> bool {
        self.form == Form::AsTyped && row[self.range.start] == b'"'
    }
}

/// The parts of `text`, without the second quote of each pair.
fn between_doubled_quotes(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'"').step_by(2)
}

/// Why bytes hold no row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoRow {
    /// They end before it does.
    Unfinished,
    /// The file ends in a quoted field.
    NeverClosed,
    /// A quoted field of several lines goes on after its closing quote, as when a stray quote has swallowed rows.
    BadlyClosed,
}

/// Fills `fields` from the row that starts `bytes`, and returns its length with its line end. `is_all` says that
/// no bytes follow. The LF of a CRLF is left to be an empty row.
#[inline(always)]
pub fn parse(bytes: &[u8], is_all: bool, separator: u8, fields: &mut Vec<Field>) -> Result<usize, NoRow> {
    fields.clear();
    let ends_field =
        |at: usize| bytes.get(at).is_none_or(|&byte| byte == separator || byte == b'\n' || byte == b'\r');
    let mut start = 0;
    loop {
        let mut end = next_special(bytes, start, separator);
        if ends_field(end) {
            fields.push(Field { range: start..end, form: Form::Plain });
        } else if end == start && bytes[start] == b'"' {
            let (close, form) = closing_quote(bytes, start + 1).ok_or(if is_all {
                NoRow::NeverClosed
            } else {
                NoRow::Unfinished
            })?;
            end = close + 1;
            if ends_field(end) {
                fields.push(Field { range: start + 1..close, form });
            } else if memchr2(b'\n', b'\r', &bytes[start..close]).is_some() {
                return Err(NoRow::BadlyClosed);
            } else {
                end = unquoted_end(bytes, end, separator);
                fields.push(Field { range: start..end, form: Form::AsTyped });
            }
        } else {
            end = unquoted_end(bytes, end, separator);
            fields.push(Field { range: start..end, form: Form::AsTyped });
        }
        match bytes.get(end) {
            Some(&byte) if byte == separator => start = end + 1,
            Some(_) => return Ok(end + 1),
            None if is_all => return Ok(end),
            None => return Err(NoRow::Unfinished),
        }
    }
}

fn unquoted_end(bytes: &[u8], from: usize, separator: u8) -> usize {
    memchr::memchr3(separator, b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |at| from + at)
}

/// The first quote from `from` that is not doubled, and the form of what lies before it.
#[inline(always)]
fn closing_quote(bytes: &[u8], from: usize) -> Option<(usize, Form)> {
    let mut at = next_special(bytes, from, b'"');
    if *bytes.get(at)? == b'"' && bytes.get(at + 1) != Some(&b'"') {
        return Some((at, Form::Plain));
    }
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some((at, Form::Quoted));
        }
        at += 2;
    }
}

/// The first separator, quote, backslash or control character from `at`, or else the end. Most fields hold none,
/// so one search both finds their end and shows that they can be copied.
#[inline(always)]
fn next_special(bytes: &[u8], mut at: usize, separator: u8) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk() {
        let chunk = u8x16::new(*chunk);
        let is = |byte| chunk.simd_eq(u8x16::splat(byte));
        let is_control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
        let found = (is(separator) | is(b'"') | is(b'\\') | is_control).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    let is_special = |&byte: &u8| byte == separator || matches!(byte, b'"' | b'\\' | ..b' ');
    bytes[at..].iter().position(is_special).map_or(bytes.len(), |found| at + found)
}
