//! Cutting a line into the values of a row.

use std::borrow::Cow;
use std::fmt;

use memchr::{memchr, memchr_iter};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::schema::{Column, ColumnType};
use crate::format::row_style::{TSV_NULL, unescape_tsv};
use crate::messages::show;

/// The text of each column's value, or None for a null.
pub type Row<'a> = Vec<Option<Cow<'a, str>>>;

pub fn of_tsv<'a>(line: &'a str, columns: &[Column]) -> Result<Row<'a>, String> {
    let has_escapes = memchr(b'\\', line.as_bytes()).is_some();
    let value = |field: &'a str| match has_escapes && field.contains('\\') {
        false => Some(field.into()),
        true => (field.as_bytes() != TSV_NULL).then(|| unescape_tsv(field).into()),
    };
    let (mut row, mut start) = (Vec::with_capacity(columns.len()), 0);
    for end in memchr_iter(b'\t', line.as_bytes()).chain([line.len()]) {
        row.push(value(&line[start..end]));
        start = end + 1;
    }
    match columns.get(row.len()) {
        Some(column) => Err(format!("it has no field for the column {}", column.name)),
        None if row.len() > columns.len() => {
            Err(format!("it has more fields after the last column, {}", columns[columns.len() - 1].name))
        }
        None => Ok(row),
    }
}

/// A string may spell a value of any type, as those from a CSV file do.
pub fn of_json<'a>(line: &'a str, columns: &[Column]) -> Result<Row<'a>, String> {
    let Members(members) = serde_json::from_str(line)
        .map_err(|cause| format!("it is no JSON object ({cause}); for fields between tabs, add -rows tsv"))?;
    let (mut row, mut is_given) = (vec![None; columns.len()], vec![false; columns.len()]);
    for (place, (Text(name), json)) in members.into_iter().enumerate() {
        // Keys mostly come in the columns' order.
        let mut places = (place.min(columns.len())..columns.len()).chain(0..columns.len());
        let Some(index) = places.find(|&index| columns[index].name == name) else {
            return Err(format!("-schema has no column {}", show::quoted(&*name)));
        };
        if std::mem::replace(&mut is_given[index], true) {
            return Err(format!("it gives the column {name} twice"));
        }
        let (json, column) = (json.get(), &columns[index]);
        let takes_bare =
            !matches!(column.kind, ColumnType::String | ColumnType::Date | ColumnType::Timestamp);
        row[index] = match json.as_bytes()[0] {
            b'n' => None,
            b'"' => Some(serde_json::from_str::<Text<'_>>(json).map_err(|_| misfit(column, json))?.0),
            _ if takes_bare => Some(json.into()),
            _ => return Err(misfit(column, json)),
        };
    }
    Ok(row)
}

pub fn misfit(column: &Column, value: &str) -> String {
    format!(
        "the column {} has the type {}, which cannot hold {}",
        column.name,
        column.kind.name(),
        show::line(value)
    )
}

/// A string that is copied only if it has escapes.
#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, with their values as they are written, so that numbers keep every digit.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
