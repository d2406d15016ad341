//! Gathering one column's values from their text.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    BooleanBuilder, Date32Builder, Float64Builder, Int32Builder, Int64Builder, StringBuilder,
    TimestampMicrosecondBuilder,
};
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;

use super::schema::ColumnType;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub enum Values {
    String(StringBuilder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    Double(Float64Builder),
    Bool(BooleanBuilder),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
}

impl Values {
    pub fn new(kind: ColumnType) -> Self {
        match kind {
            ColumnType::String => Self::String(StringBuilder::new()),
            ColumnType::Int32 => Self::Int32(Int32Builder::new()),
            ColumnType::Int64 => Self::Int64(Int64Builder::new()),
            ColumnType::Double => Self::Double(Float64Builder::new()),
            ColumnType::Bool => Self::Bool(BooleanBuilder::new()),
            ColumnType::Date => Self::Date(Date32Builder::new()),
            ColumnType::Timestamp => Self::Timestamp(TimestampMicrosecondBuilder::new().with_timezone("UTC")),
        }
    }

    /// Adds a value or a null. None if it does not fit.
    pub fn push(&mut self, text: Option<&str>) -> Option<()> {
        match self {
            Self::String(values) => values.append_option(text),
            Self::Int32(values) => values.append_option(parsed(text, whole)?),
            Self::Int64(values) => values.append_option(parsed(text, whole)?),
            Self::Double(values) => values.append_option(parsed(text, double)?),
            Self::Bool(values) => values.append_option(parsed(text, flag)?),
            Self::Date(values) => values.append_option(parsed(text, days)?),
            Self::Timestamp(values) => values.append_option(parsed(text, micros)?),
        }
        Some(())
    }

    /// Takes all that have been added.
    pub fn take(&mut self) -> ArrayRef {
        match self {
            Self::String(values) => Arc::new(values.finish()),
            Self::Int32(values) => Arc::new(values.finish()),
            Self::Int64(values) => Arc::new(values.finish()),
            Self::Double(values) => Arc::new(values.finish()),
            Self::Bool(values) => Arc::new(values.finish()),
            Self::Date(values) => Arc::new(values.finish()),
            Self::Timestamp(values) => Arc::new(values.finish()),
        }
    }
}

fn parsed<T>(text: Option<&str>, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    text.map_or(Some(None), |text| parse(text).map(Some))
}

fn whole<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// Digits that are too large for a double are not infinity.
fn double(text: &str) -> Option<f64> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() || !text.contains(|letter: char| letter.is_ascii_digit()))
}

fn flag(text: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .into_iter()
        .find(|(name, _)| text.eq_ignore_ascii_case(name))
        .map(|(_, flag)| flag)
}

fn days(text: &str) -> Option<i32> {
    let date: Date = Pieces::parse(text).ok().filter(|pieces| pieces.time().is_none())?.date();
    Some((date.duration_since(EPOCH.date()).as_hours() / 24) as i32)
}

/// With no offset, a time is in UTC. A zone's name alone, or a part of a microsecond, does not fit.
fn micros(text: &str) -> Option<i64> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = match pieces.to_numeric_offset() {
        None if pieces.time_zone_annotation().is_some() => return None,
        offset => offset.map_or(0, |offset| offset.seconds()),
    };
    let time = Some(pieces.time().unwrap_or(Time::MIN)).filter(|time| time.nanosecond() == 0)?;
    let local = pieces.date().to_datetime(time).duration_since(EPOCH).as_micros() as i64;
    Some(local - i64::from(offset) * 1_000_000)
}
