//! Tells a file's titles and header from a first row that is damaged. What is in doubt is left to fail.

use super::cells::{Cutter, Row, Separator};
use super::columns::{Columns, KeyKind, ValueKind};
use crate::mappers::common::failure::Cause;
use crate::mappers::common::rows::is_blank;

/// What people write in place of a value.
const NO_VALUE: [&str; 10] = ["n/a", "na", "nan", "null", "none", "inf", "missing", "absent", "-", "?"];

#[derive(clap::Args)]
pub struct Names {
    /// Names that a header may give the first column
    #[arg(long, value_name = "WORDS", value_delimiter = ',', default_value = "key,name")]
    key_names: Vec<String>,
    /// Words that a header may use in the second column's name
    #[arg(long, value_name = "WORDS", value_delimiter = ',', default_value = "value,count")]
    value_names: Vec<String>,
}

/// What a line above the first sure row of data looks like.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Look {
    Blank,
    Header,
    Title,
    /// `Spring term` is a title above rows with a separator, and a bad row above rows without.
    TwoWords,
    /// `Spring term,` is a title if a spreadsheet's empty row follows, or else a name with no value.
    PaddedWords,
    /// `Spring 2024` reads as data too.
    WordAndYear,
    /// `Name,2024` may be the header of that year's column.
    NameAndYear,
    Unknown,
}

pub fn length(lines: &[&[u8]], columns: &Columns, names: &Names) -> Result<usize, (usize, Cause)> {
    let mut cutter = Cutter::new(columns.separator);
    let mut looks = Vec::new();
    let mut has_separators = false;
    for (index, line) in lines.iter().enumerate() {
        if is_blank(line) || line.starts_with(b"sep=") || line.starts_with(b"# ") {
            looks.push(if is_blank(line) { Look::Blank } else { Look::Title });
            continue;
        }
        let Ok(row) = cutter.cut(line) else { break };
        if names.are_swapped(row) {
            return Err((index, "the header has the columns in reverse order"));
        }
        let Some(look) = look(line, row, columns, names) else {
            has_separators = row.separator != Separator::Space;
            break;
        };
        looks.push(look);
    }
    if let Some(header) = looks.iter().rposition(|&look| look == Look::Header) {
        return Ok(header + 1);
    }
    for (index, look) in looks.iter().enumerate() {
        match look {
            Look::Blank | Look::Title => {}
            Look::TwoWords if has_separators => {}
            Look::PaddedWords
                if lines.get(index + 1).is_some_and(|next| is_blank(next) && !next.is_empty()) => {}
            Look::WordAndYear if !has_separators => return Ok(index),
            Look::WordAndYear => return Err((index, "this may be a title or data; start a title with `# `")),
            Look::NameAndYear => {
                return Err((index, "this may be a header or data; start a header with `# `"));
            }
            _ => return Ok(index),
        }
    }
    Ok(looks.len())
}

/// Gives nothing for a row that is surely data.
fn look(line: &[u8], row: Row, columns: &Columns, names: &Names) -> Option<Look> {
    let spaced = row.separator == Separator::Space;
    let (key, value) = (lowercase(row.key), lowercase(row.value));
    let text = if spaced { lowercase(line).replace('"', "") } else { key.clone() };
    let words: Vec<_> = text.split_whitespace().collect();
    let last = words.last().copied().unwrap_or_default();
    let is_named = words.iter().any(|word| names.has(word.trim_end_matches([':', ','])));

    if columns.value(row, &mut Vec::new()).is_ok() {
        if !spaced
            && columns.value == ValueKind::Number
            && is_listed(&key, &names.key_names)
            && starts_with_year(&value)
        {
            return Some(Look::NameAndYear);
        }
        let may_be_title = spaced && columns.key == KeyKind::Text && starts_with_year(last);
        return may_be_title.then_some(if is_named { Look::Title } else { Look::WordAndYear });
    }
    let is_one_cell = spaced || value.is_empty();
    Some(match columns.key {
        _ if is_header(&key, &value, names)
            && !(columns.key == KeyKind::Digits && starts_like_number(&key)) =>
        {
            Look::Header
        }
        // A damaged row of numbers still has a cell that starts like one.
        KeyKind::Digits if key.is_empty() || starts_like_number(&key) => Look::Unknown,
        KeyKind::Digits if is_one_cell && (starts_with_year(last) || words.len() > 2) => Look::Title,
        KeyKind::Digits if is_in_place_of_value(&value) && !starts_with_year(&value) => Look::Unknown,
        KeyKind::Digits if value.is_empty() && words.len() < 2 && key.contains(char::is_numeric) => {
            Look::Unknown
        }
        KeyKind::Digits => Look::Title,
        KeyKind::Text if !is_one_cell || is_in_place_of_value(last) && !starts_with_year(last) => {
            Look::Unknown
        }
        KeyKind::Text if is_named || spaced && words.len() > 2 => Look::Title,
        KeyKind::Text if words.len() < 2 => Look::Unknown,
        KeyKind::Text if spaced => Look::TwoWords,
        KeyKind::Text => Look::PaddedWords,
    })
}

fn is_header(key: &str, value: &str, names: &Names) -> bool {
    !value.is_empty()
        && !is_in_place_of_value(value)
        && (is_listed(key, &names.key_names) || mentions(value, &names.value_names))
}

impl Names {
    fn has(&self, word: &str) -> bool {
        is_listed(word, &self.key_names) || is_listed(word, &self.value_names)
    }

    fn are_swapped(&self, row: Row) -> bool {
        let (first, second) = (lowercase(row.key), lowercase(row.value));
        row.separator != Separator::Space
            && mentions(&first, &self.value_names)
            && is_listed(&second, &self.key_names)
            && !is_listed(&first, &self.key_names)
    }
}

fn lowercase(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).to_lowercase()
}

/// A plural counts too.
fn is_listed(word: &str, names: &[String]) -> bool {
    names.iter().any(|name| matches!(word.strip_prefix(&name.to_lowercase()), Some("" | "s")))
}

fn mentions(cell: &str, names: &[String]) -> bool {
    cell.split(|character: char| !character.is_alphanumeric()).any(|word| is_listed(word, names))
}

fn starts_like_number(text: &str) -> bool {
    text.trim_start_matches(['+', '-', '.', '(']).starts_with(char::is_numeric)
}

fn starts_with_year(text: &str) -> bool {
    let digits = text.trim_start_matches('(').split(|character: char| !character.is_ascii_digit()).next();
    matches!(digits.map(str::parse), Some(Ok(1900..2100_u16)))
}

fn is_in_place_of_value(text: &str) -> bool {
    starts_like_number(text) || text.starts_with('#') || text.starts_with("no ") || NO_VALUE.contains(&text)
}
