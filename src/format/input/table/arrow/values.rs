//! Printing the values of Arrow arrays.
//!
//! An array's type is looked at once, to make a function that prints its value at any index.

use std::io;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, MapArray, RecordBatch, StructArray, UnionArray};
use arrow_schema::{DataType, Field, TimeUnit};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::java;
use super::spell::{self, Seconds};
use crate::format::java::{double_to_string, float_to_string};
use crate::format::record::malformed;
use crate::format::row_style::RowStyle;

/// Appends the value at an index.
pub type Print<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Row(RowStyle),
    /// As AvroAsTextInputFormat has it.
    #[cfg_attr(not(feature = "avro"), expect(dead_code))]
    Java,
}

/// What a column of bytes stands for, where Arrow's type does not say.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "parquet"), expect(dead_code))]
pub enum Meaning {
    Bytes,
    Int96,
    Interval,
    Uuid,
}

pub struct Printer<'m> {
    pub spelling: Spelling,
    /// One for each array without children that is to be printed, in order. Where they end, fields say it.
    pub meanings: &'m mut dyn Iterator<Item = Meaning>,
}

impl Printer<'_> {
    pub fn of_columns<'a>(&mut self, batch: &'a RecordBatch) -> io::Result<Vec<Print<'a>>> {
        batch
            .schema_ref()
            .fields()
            .iter()
            .zip(batch.columns())
            .map(|(field, array)| self.of(field, array))
            .collect()
    }

    pub fn of<'a>(&mut self, field: &Field, array: &'a dyn Array) -> io::Result<Print<'a>> {
        let print = match array.data_type() {
            DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => self.nested(array)?,
            DataType::Union(..) => self.union(array.as_union())?,
            _ => self.single(field, array)?,
        };
        let null = self.style().null();
        Ok(match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => print,
            Some(nulls) => {
                Box::new(
                    move |at, out| {
                        if nulls.is_null(at) { out.extend_from_slice(null) } else { print(at, out) }
                    },
                )
            }
        })
    }

    fn style(&self) -> RowStyle {
        match self.spelling {
            Spelling::Row(style) => style,
            Spelling::Java => RowStyle::Json,
        }
    }

    /// What stands between two items, and between a name and its value.
    fn punctuation(&self) -> (&'static [u8], &'static [u8]) {
        if self.spelling == Spelling::Java { (b", ", b": ") } else { (b",", b":") }
    }

    fn nested<'a>(&mut self, array: &'a dyn Array) -> io::Result<Print<'a>> {
        if self.spelling == Spelling::Row(RowStyle::Tsv) {
            let json =
                Printer { spelling: Spelling::Row(RowStyle::Json), meanings: self.meanings }.nested(array)?;
            return Ok(Box::new(move |at, out| {
                let start = out.len();
                json(at, out);
                if out[start..].contains(&b'\\') {
                    RowStyle::Tsv.escape(&out.split_off(start), out);
                }
            }));
        }
        match array.data_type() {
            DataType::List(item) => {
                let list = array.as_list::<i32>();
                let (item, comma) = (self.of(item, list.values())?, self.punctuation().0);
                Ok(Box::new(move |at, out| {
                    between(*b"[]", comma, span(list.value_offsets(), at), out, &item)
                }))
            }
            DataType::Map(..) => self.map(array.as_map()),
            _ => self.record(array.as_struct()),
        }
    }

    fn record<'a>(&mut self, record: &'a StructArray) -> io::Result<Print<'a>> {
        let (comma, colon) = self.punctuation();
        let mut members = Vec::new();
        for (field, array) in record.fields().iter().zip(record.columns()) {
            let mut name = Vec::new();
            RowStyle::Json.string(field.name().as_bytes(), &mut name);
            name.extend_from_slice(colon);
            members.push((name, self.of(field, array)?));
        }
        Ok(Box::new(move |at, out| {
            between(*b"{}", comma, 0..members.len(), out, |member, out| {
                let (name, print) = &members[member];
                out.extend_from_slice(name);
                print(at, out);
            })
        }))
    }

    /// A key that is no string becomes one that holds its JSON.
    fn map<'a>(&mut self, map: &'a MapArray) -> io::Result<Print<'a>> {
        let (comma, colon) = self.punctuation();
        let fields = map.entries().fields();
        let (key, value) = (self.of(&fields[0], map.keys())?, self.of(&fields[1], map.values())?);
        let entry = move |at, out: &mut Vec<u8>| {
            let start = out.len();
            key(at, out);
            if out[start] != b'"' {
                RowStyle::Json.string(&out.split_off(start), out);
            }
            out.extend_from_slice(colon);
            value(at, out);
        };
        Ok(Box::new(move |at, out| between(*b"{}", comma, span(map.value_offsets(), at), out, &entry)))
    }

    fn union<'a>(&mut self, union: &'a UnionArray) -> io::Result<Print<'a>> {
        let mut branches = std::collections::BTreeMap::new();
        for (id, field) in union.fields().iter() {
            branches.insert(id, self.of(field, union.child(id))?);
        }
        Ok(Box::new(move |at, out| branches[&union.type_id(at)](union.value_offset(at), out)))
    }

    fn single<'a>(&mut self, field: &Field, array: &'a dyn Array) -> io::Result<Print<'a>> {
        let meaning = self.meanings.next().unwrap_or_else(|| meaning_in_avro(field));
        let style = self.style();
        Ok(match array.data_type() {
            DataType::Null => Box::new(move |_, out| out.extend_from_slice(style.null())),
            DataType::Boolean => {
                let flags = array.as_boolean();
                Box::new(move |at, out| {
                    out.extend_from_slice(if flags.value(at) { b"true" } else { b"false" })
                })
            }
            DataType::Int8 => each::<Int8Type>(array, spell::whole),
            DataType::Int16 => each::<Int16Type>(array, spell::whole),
            DataType::Int32 => each::<Int32Type>(array, spell::whole),
            DataType::Int64 => each::<Int64Type>(array, spell::whole),
            DataType::UInt8 => each::<UInt8Type>(array, spell::whole),
            DataType::UInt16 => each::<UInt16Type>(array, spell::whole),
            DataType::UInt32 => each::<UInt32Type>(array, spell::whole),
            DataType::UInt64 => each::<UInt64Type>(array, spell::whole),
            DataType::Float16 => {
                let print = self.real(float_to_string);
                each::<Float16Type>(array, move |half, out| print(half.to_f32(), out))
            }
            DataType::Float32 => each::<Float32Type>(array, self.real(float_to_string)),
            DataType::Float64 => each::<Float64Type>(array, self.real(double_to_string)),
            &DataType::Decimal128(_, scale) => each::<Decimal128Type>(array, move |units, out| {
                spell::decimal(itoa::Buffer::new().format(units), scale, out)
            }),
            &DataType::Decimal256(_, scale) => each::<Decimal256Type>(array, move |units, out| {
                spell::decimal(&units.to_string(), scale, out)
            }),
            DataType::Utf8 => {
                let strings = array.as_string::<i32>();
                self.string(move |at| strings.value(at))
            }
            DataType::Utf8View => {
                let strings = array.as_string_view();
                self.string(move |at| strings.value(at))
            }
            DataType::Dictionary(..) => {
                let symbols = array.as_dictionary::<Int32Type>();
                let symbol = self.single(field, symbols.values())?;
                Box::new(move |at, out| symbol(symbols.keys().value(at) as usize, out))
            }
            DataType::Binary => {
                let values = array.as_binary::<i32>();
                self.bytes(meaning, move |at| values.value(at))
            }
            DataType::BinaryView => {
                let values = array.as_binary_view();
                self.bytes(meaning, move |at| values.value(at))
            }
            DataType::FixedSizeBinary(_) => {
                let values = array.as_fixed_size_binary();
                match self.spelling {
                    Spelling::Java => Box::new(move |at, out| java::fixed(values.value(at), out)),
                    Spelling::Row(_) => self.bytes(meaning, move |at| values.value(at)),
                }
            }
            other => self.quoted(temporal(array).ok_or_else(|| {
                malformed(format!("its column {} has the type {other}, which is not supported", field.name()))
            })?),
        })
    }

    /// JSON has no numbers for NaN and the infinities, so they are strings, in Java's spelling.
    fn real<F: zmij::Float + Into<f64> + Copy>(
        &self,
        java: fn(F, &mut Vec<u8>),
    ) -> impl Fn(F, &mut Vec<u8>) + use<F> {
        let (spelling, style) = (self.spelling, self.style());
        move |number, out| {
            if !number.into().is_finite() {
                style.quote(out);
                java(number, out);
                style.quote(out);
            } else if spelling == Spelling::Java {
                java(number, out);
            } else {
                out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
            }
        }
    }

    fn string<'a>(&self, value: impl Fn(usize) -> &'a str + 'a) -> Print<'a> {
        match self.spelling {
            Spelling::Row(style) => Box::new(move |at, out| style.string(value(at).as_bytes(), out)),
            Spelling::Java => Box::new(move |at, out| java::string(value(at).chars(), out)),
        }
    }

    fn bytes<'a>(&self, meaning: Meaning, value: impl Fn(usize) -> &'a [u8] + 'a) -> Print<'a> {
        if self.spelling == Spelling::Java {
            return Box::new(move |at, out| java::string(value(at).iter().map(|&byte| byte.into()), out));
        }
        self.quoted(Box::new(move |at, out| match (meaning, <[u8; 12]>::try_from(value(at))) {
            (Meaning::Int96, Ok(twelve)) => spell::timestamp(Seconds::of_int96(twelve), out),
            (Meaning::Interval, Ok(twelve)) => spell::interval(
                std::array::from_fn(|part| u32::from_le_bytes(twelve.as_chunks().0[part])),
                out,
            ),
            (Meaning::Uuid, _) => spell::uuid(value(at), out),
            _ => out.extend_from_slice(BASE64_STANDARD.encode(value(at)).as_bytes()),
        }))
    }

    fn quoted<'a>(&self, print: Print<'a>) -> Print<'a> {
        let style = self.style();
        Box::new(move |at, out| {
            style.quote(out);
            print(at, out);
            style.quote(out);
        })
    }
}

fn meaning_in_avro(field: &Field) -> Meaning {
    match field.metadata().get("logicalType") {
        Some(name) if name == "uuid" && field.data_type() == &DataType::FixedSizeBinary(16) => Meaning::Uuid,
        _ => Meaning::Bytes,
    }
}

/// Dates, times and intervals, without their quotes.
fn temporal(array: &dyn Array) -> Option<Print<'_>> {
    let time = |unit| move |count: i64, out: &mut Vec<u8>| spell::time(Seconds::of(count, unit), out);
    Some(match *array.data_type() {
        DataType::Date32 => each::<Date32Type>(array, |days, out| spell::date(days.into(), out)),
        DataType::Time32(unit @ TimeUnit::Millisecond) => {
            each::<Time32MillisecondType>(array, move |count, out| time(unit)(count.into(), out))
        }
        DataType::Time64(unit @ TimeUnit::Microsecond) => each::<Time64MicrosecondType>(array, time(unit)),
        DataType::Time64(unit @ TimeUnit::Nanosecond) => each::<Time64NanosecondType>(array, time(unit)),
        DataType::Timestamp(unit, ref zone) => {
            let print = move |count, out: &mut Vec<u8>| {
                spell::timestamp(Seconds::of(count, unit), out);
                out.extend(zone.is_some().then_some(b'Z'));
            };
            match unit {
                TimeUnit::Second => return None,
                TimeUnit::Millisecond => each::<TimestampMillisecondType>(array, print),
                TimeUnit::Microsecond => each::<TimestampMicrosecondType>(array, print),
                TimeUnit::Nanosecond => each::<TimestampNanosecondType>(array, print),
            }
        }
        DataType::Interval(arrow_schema::IntervalUnit::MonthDayNano) => {
            each::<IntervalMonthDayNanoType>(array, |span, out| {
                let parts = [span.months as u32, span.days as u32, (span.nanoseconds / 1_000_000) as u32];
                spell::interval(parts, out)
            })
        }
        _ => return None,
    })
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    print: impl Fn(T::Native, &mut Vec<u8>) + 'a,
) -> Print<'a> {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    Box::new(move |at, out| print(values[at], out))
}

/// The items of the list or map at an index.
fn span(offsets: &[i32], at: usize) -> Range<usize> {
    offsets[at] as usize..offsets[at + 1] as usize
}

fn between(
    [open, close]: [u8; 2],
    comma: &[u8],
    items: Range<usize>,
    out: &mut Vec<u8>,
    print: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(open);
    for item in items.clone() {
        if item > items.start {
            out.extend_from_slice(comma);
        }
        print(item, out);
    }
    out.push(close);
}
