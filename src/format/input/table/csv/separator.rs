//! Telling a CSV file's separator from its header.

use super::row::{self, Field};

pub const SEPARATORS: [u8; 4] = *b",;\t|";
/// Enough to see past a title.
const MOST_ROWS: usize = 20;

/// Why the start of a file settles nothing.
#[derive(Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The sample holds no whole row.
    NoRow,
    /// Two separators fit equally well.
    Tie(u8, u8),
    /// The first row is one field, and a table seems to start below it.
    Title,
}

/// The first rows under one separator.
struct Trial {
    separator: u8,
    /// The number of fields in each row. Never empty.
    widths: Vec<usize>,
    has_stray_quotes: bool,
}

/// The separator of a file whose `sample` starts with its first row. `width` is the number of its columns, if known.
pub fn detect(sample: &[u8], is_all: bool, width: Option<usize>) -> Result<u8, Doubt> {
    let mut trials: Vec<_> =
        SEPARATORS.iter().filter_map(|&separator| Trial::of(sample, is_all, separator)).collect();
    trials.sort_by_key(|trial| std::cmp::Reverse(trial.fit(width)));
    match &trials[..] {
        [] => Err(Doubt::NoRow),
        [best, ..]
            if best.widths[0] == 1 && width.is_none() && trials.iter().any(Trial::finds_table_below) =>
        {
            Err(Doubt::Title)
        }
        [best, next, ..] if best.widths[0] > 1 && best.fit(width) == next.fit(width) => {
            Err(Doubt::Tie(best.separator, next.separator))
        }
        [best, ..] => Ok(best.separator),
    }
}

impl Trial {
    fn of(mut sample: &[u8], is_all: bool, separator: u8) -> Option<Self> {
        let mut trial = Self { separator, widths: Vec::new(), has_stray_quotes: false };
        let mut fields: Vec<Field> = Vec::new();
        while trial.widths.len() < MOST_ROWS && !sample.is_empty() {
            let Ok(length) = row::parse(sample, is_all, separator, &mut fields) else { break };
            if trial.widths.is_empty() {
                trial.has_stray_quotes = fields.iter().any(|field| field.has_stray_quotes(sample));
            }
            if fields.len() > 1 || !sample[..length].trim_ascii().is_empty() {
                trial.widths.push(fields.len());
            }
            sample = &sample[length..];
        }
        (!trial.widths.is_empty()).then_some(trial)
    }

    /// Higher is better, and earlier parts count for more. A name may hold another separator, which the rows
    /// below the header then lack.
    fn fit(&self, width: Option<usize>) -> (bool, bool, usize, usize) {
        let first = self.widths[0];
        let is_table = width.map_or(first > 1, |width| first == width);
        let alike =
            if first > 1 { self.widths.iter().take_while(|&&other| other == first).count() } else { 0 };
        (!self.has_stray_quotes, is_table, alike, first)
    }

    /// Whether rows of one field are followed by several of the same greater width, and by no others.
    fn finds_table_below(&self) -> bool {
        let below = &self.widths[self.widths.iter().take_while(|&&width| width == 1).count()..];
        below.len() > 1 && below.iter().all(|&width| width == below[0])
    }
}

pub fn name(separator: u8) -> String {
    match separator {
        b',' => "commas".into(),
        b';' => "semicolons".into(),
        b'\t' => "tabs".into(),
        b'|' => "bars".into(),
        other => format!("\"{}\"", other.escape_ascii()),
    }
}
