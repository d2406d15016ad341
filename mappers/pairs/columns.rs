//! What a row's two cells must hold.

use super::cells::{Row, Separator};
use crate::mappers::common::decimal::{Decimal, NOT_A_NUMBER, cut};
use crate::mappers::common::failure::Cause;
use crate::mappers::common::ids::parse_id;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum KeyKind {
    Text,
    Digits,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ValueKind {
    /// A decimal number
    Number,
    /// A whole number from 0 to 2^64 - 1
    Id,
}

#[derive(clap::Args)]
pub struct Columns {
    /// What the first column holds
    #[arg(long, value_enum, default_value = "text")]
    pub key: KeyKind,
    /// What the second column holds
    #[arg(long, value_enum, default_value = "number")]
    pub value: ValueKind,
    /// What stands between the columns
    #[arg(long, value_enum, default_value = "auto")]
    pub separator: Separator,
}

impl Columns {
    /// Checks the row and gives its value, which is written into `spare` if it has to be respelled.
    #[inline]
    pub fn value<'a>(&self, row: Row<'a>, spare: &'a mut Vec<u8>) -> Result<&'a [u8], Cause> {
        self.check_shape(row)?;
        match self.value {
            ValueKind::Id => parse_id(row.value).map(|_| row.value),
            ValueKind::Number if Decimal::parse(row.value).is_ok() => Ok(row.value),
            ValueKind::Number => {
                respell(row.value, spare)?;
                Decimal::parse(spare).map(|_| &spare[..])
            }
        }
    }

    #[inline]
    fn check_shape(&self, row: Row) -> Result<(), Cause> {
        if row.has_more {
            return Err(match row.separator {
                Separator::Space => "the row has more than two words and no tab, comma or semicolon",
                Separator::Comma => "the row has more than two columns; a field with a comma needs quotes",
                _ => "the row has more than two columns",
            });
        }
        match (row.key, self.key) {
            ([], _) => Err("the key is missing"),
            (b"Total" | b"TOTAL" | b"total" | b"Grand Total" | b"Average" | b"AVERAGE", _) => {
                Err("this looks like a row of totals, not data")
            }
            (key, KeyKind::Digits) if !key.iter().all(u8::is_ascii_digit) => Err("the key is not all digits"),
            _ if row.value.is_empty() => Err("the value is missing"),
            _ if self.separator == Separator::Auto && may_be_spaced(row) => Err(
                "the comma may part the columns or the digits of a number; quote the key or set --separator",
            ),
            _ => Ok(()),
        }
    }
}

/// `tom 85,5` may be tom's 85.5, and `room 12,80` the 80 of room 12.
#[inline]
fn may_be_spaced(row: Row) -> bool {
    row.separator == Separator::Comma
        && !row.has_quotes
        && row.key.last().is_some_and(u8::is_ascii_digit)
        && row.value.iter().all(u8::is_ascii_digit)
        && cut(row.key, |byte| byte == b' ')
            .is_some_and(|(_, rest)| Decimal::parse(rest.trim_ascii()).is_ok())
}

/// Turns a decimal comma into a point and a typographic minus into a plain one.
fn respell(value: &[u8], plain: &mut Vec<u8>) -> Result<(), Cause> {
    plain.clear();
    let rest = value.strip_prefix("\u{2212}".as_bytes()).inspect(|_| plain.push(b'-')).unwrap_or(value);
    match cut(rest, |byte| byte == b',') {
        None | Some((b"0" | b"-0", [_, ..])) => {}
        Some(([.., b'0'..=b'9'], [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'])) => {
            return Err(
                "the comma may mark decimals or thousands; write the number with a point and no grouping",
            );
        }
        Some(([.., b'0'..=b'9'], [b'0'..=b'9', ..])) => {}
        // In `a;,64` the comma may be the separator.
        Some(_) => return Err(NOT_A_NUMBER),
    }
    plain.extend(rest.iter().map(|&byte| if byte == b',' { b'.' } else { byte }));
    Ok(())
}
