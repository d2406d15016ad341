//! Field selection: new keys and values from numbered fields, as `cut` picks them.

use std::io;
use std::ops::{Range, RangeInclusive};

use memchr::memmem::Finder;

use super::setup::{Properties, Role};
use super::step::{Output, Step};
use crate::format::kind::{Kind, Schema};
use crate::messages::show::quoted;

const SEPARATOR: &str = "mapreduce.fieldsel.data.field.separator";
const MAP_SPEC: &str = "mapreduce.fieldsel.map.output.key.value.fields.spec";
const REDUCE_SPEC: &str = "mapreduce.fieldsel.reduce.output.key.value.fields.spec";
const INPUT_FORMAT: &str = "mapred.input.format.class";
/// The highest field number. A missing field still costs a separator, so ranges need a bound.
const MAX_FIELD: usize = 1_000_000;

/// The fields of a key or of a value.
#[derive(Clone, Debug, Default)]
struct Picks {
    ranges: Vec<RangeInclusive<usize>>,
    /// An open range, which comes last wherever it was written.
    rest_from: Option<usize>,
}

impl Picks {
    fn parse(list: &str) -> Option<Self> {
        let number = |text: &str| text.parse().ok().filter(|&field| field <= MAX_FIELD);
        let first = |text: &str| if text.is_empty() { Some(0) } else { number(text) };
        let mut picks = Self::default();
        for item in list.split(',').filter(|item| !item.is_empty()) {
            match item.split_once('-').unwrap_or((item, item)) {
                (start, "") => picks.rest_from = Some(first(start)?),
                (start, end) => picks.ranges.push(first(start)?..=number(end)?),
            }
        }
        picks.ranges.retain(|range| !range.is_empty());
        Some(picks)
    }

    fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.rest_from.is_none()
    }

    fn join(&self, line: &[u8], fields: &[Range<usize>], separator: &[u8], out: &mut Vec<u8>) {
        out.clear();
        let rest = self.rest_from.unwrap_or(fields.len())..fields.len();
        for index in self.ranges.iter().cloned().flatten().chain(rest) {
            out.extend_from_slice(fields.get(index).map_or(&[], |field| &line[field.clone()]));
            out.extend_from_slice(separator);
        }
        out.truncate(out.len().saturating_sub(separator.len()));
    }
}

#[derive(Clone, Debug)]
pub struct Selection {
    role: Role,
    separator: Vec<u8>,
    key: Picks,
    value: Picks,
    /// Whether keys that are longs are a text file's offsets, and so no part of the data.
    longs_are_offsets: bool,
}

impl Selection {
    pub fn new(role: Role, property: Properties<'_>) -> Result<Self, String> {
        let separator = property(SEPARATOR).unwrap_or_else(|| b"\t".to_vec());
        if separator.is_empty() {
            return Err(format!("{SEPARATOR} is empty"));
        }
        let name = if role == Role::Mapper { MAP_SPEC } else { REDUCE_SPEC };
        let spec = property(name).unwrap_or_else(|| b"0-:".to_vec());
        let (key, value) = parse_spec(&spec, role).ok_or_else(|| {
            format!(
                "{name} must be KEYFIELDS:VALUEFIELDS with numbers from 0 to {MAX_FIELD}, \
                 such as 2,0-1:3-, not {}",
                quoted(&spec)
            )
        })?;
        let reads_sequences =
            property(INPUT_FORMAT).is_some_and(|class| class.ends_with(b"SequenceFileInputFormat"));
        Ok(Self { role, separator, key, value, longs_are_offsets: role == Role::Mapper && !reads_sequences })
    }

    pub fn reads_keys(&self, input: Schema) -> bool {
        input.key != Kind::Null && !(input.key == Kind::Long && self.longs_are_offsets)
    }

    /// What a reducer does not select is null, so no separator is written for it.
    pub fn output(&self) -> Schema {
        let kind = |picks: &Picks| {
            if picks.is_empty() && self.role == Role::Reducer { Kind::Null } else { Kind::Text }
        };
        Schema { key: kind(&self.key), value: kind(&self.value) }
    }

    pub fn start(&self, input: Schema) -> Selector<'_> {
        Selector {
            selection: self,
            input,
            finder: Finder::new(&self.separator),
            line: Vec::new(),
            fields: Vec::new(),
            key: Vec::new(),
            value: Vec::new(),
        }
    }
}

fn parse_spec(spec: &[u8], role: Role) -> Option<(Picks, Picks)> {
    let spec = str::from_utf8(spec).ok()?;
    let (key, value) = spec.split_once(':').unwrap_or((spec, ""));
    let (mut key, value) = (Picks::parse(key)?, Picks::parse(value)?);
    // Hadoop documents that a key's open range has no effect. Where that would leave nothing of any
    // record, as with the default `0-:`, it counts.
    if !key.ranges.is_empty() || !value.is_empty() {
        key.rest_from = None;
    }
    match (key.is_empty(), value.is_empty()) {
        (true, true) => None,
        (true, false) if role == Role::Mapper => Some((value, key)),
        _ => Some((key, value)),
    }
}

pub struct Selector<'a> {
    selection: &'a Selection,
    input: Schema,
    finder: Finder<'a>,
    line: Vec<u8>,
    fields: Vec<Range<usize>>,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Step for Selector<'_> {
    fn take(&mut self, key: &[u8], value: &[u8], times: u64, out: &mut Output<'_>) -> io::Result<()> {
        let Self { selection, input, line, fields, .. } = self;
        let separator = &selection.separator[..];
        line.clear();
        if selection.reads_keys(*input) {
            line.extend_from_slice(input.key.to_text(key, &mut self.key)?);
            line.extend_from_slice(separator);
        }
        if input.value != Kind::Null {
            line.extend_from_slice(input.value.to_text(value, &mut self.value)?);
        }

        fields.clear();
        let mut start = 0;
        for end in self.finder.find_iter(line).chain([line.len()]) {
            fields.push(start..end);
            start = end + separator.len();
        }
        // Java's `split` drops the empty fields at the end, unless it had nothing to split.
        while fields.pop_if(|field| field.start == field.end && !line.is_empty()).is_some() {}

        selection.key.join(line, fields, separator, &mut self.key);
        selection.value.join(line, fields, separator, &mut self.value);
        out.emit(&self.key, &self.value, times)
    }
}
