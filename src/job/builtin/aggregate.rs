//! `-reducer aggregate`: a key `Type:name` says how its values are folded.

use std::io;

use memchr::{memchr, memrchr};

use super::reduce::{Fold, Total, whole_number};
use super::step::{Content, Output};
use super::tally::Tally;
use crate::format::java::{compare_strings, double_to_string, long_to_string, parse_double, parse_long};
use crate::format::kind::Kind;
use crate::format::record::malformed;
use crate::messages::show::quoted;

/// A type, with what it has folded so far unless that needs a buffer.
#[derive(Clone, Copy)]
enum State {
    LongSum(Total),
    LongMax(i64),
    LongMin(i64),
    DoubleSum(f64),
    StringMax,
    StringMin { has_value: bool },
    Distinct,
    Histogram,
}

const TYPES: [(&str, State); 8] = [
    ("LongValueSum", State::LongSum(Total::ZERO)),
    ("LongValueMax", State::LongMax(i64::MIN)),
    ("LongValueMin", State::LongMin(i64::MAX)),
    ("DoubleValueSum", State::DoubleSum(0.0)),
    ("StringValueMax", State::StringMax),
    ("StringValueMin", State::StringMin { has_value: false }),
    ("UniqValueCount", State::Distinct),
    ("ValueHistogram", State::Histogram),
];

pub struct Aggregate {
    /// Whether it gives values that can be folded again, under whole keys, as a combiner must.
    is_partial: bool,
    key: Content,
    name_start: usize,
    state: State,
    /// The best string so far, or the value being written.
    text: Vec<u8>,
    tally: Tally,
    counts: Vec<i64>,
}

impl Aggregate {
    pub fn reporting(key: Kind) -> Self {
        Self {
            is_partial: false,
            key: Content::new(key),
            name_start: 0,
            state: State::Distinct,
            text: Vec::new(),
            tally: Tally::default(),
            counts: Vec::new(),
        }
    }

    pub fn partial(key: Kind) -> Self {
        Self { is_partial: true, ..Self::reporting(key) }
    }

    /// The number of items, then the least, median, greatest, mean and standard deviation of their counts.
    fn summarize_histogram(&mut self, key: &[u8]) -> io::Result<()> {
        let (counts, text) = (&mut self.counts, &mut self.text);
        counts.clear();
        for (_, count) in self.tally.iter() {
            counts.push(count.get(key)?);
        }
        counts.sort_unstable();
        let items = counts.len();
        for whole in [items as i64, counts[0], counts[items / 2], counts[items - 1]] {
            long_to_string(whole, text);
            text.push(b'\t');
        }
        let mean = counts.iter().map(|&count| i128::from(count)).sum::<i128>() as f64 / items as f64;
        let squares: f64 = counts.iter().map(|&count| count as f64 - mean).map(|gap| gap * gap).sum();
        double_to_string(mean, text);
        text.push(b'\t');
        double_to_string((squares / items as f64).sqrt(), text);
        Ok(())
    }
}

impl Fold for Aggregate {
    fn open(&mut self, key: &[u8]) -> io::Result<()> {
        let key = self.key.of(key)?;
        let type_name = memchr(b':', key).map_or(&[][..], |colon| &key[..colon]);
        let Some((_, state)) = TYPES.iter().find(|(name, _)| type_name.eq_ignore_ascii_case(name.as_bytes()))
        else {
            let names = TYPES.map(|(name, _)| name).join(", ");
            return Err(malformed(format!(
                "the key {} is not TYPE:NAME; the types are {names}",
                quoted(key)
            )));
        };
        (self.state, self.name_start) = (*state, type_name.len() + 1);
        self.text.clear();
        if matches!(state, State::Distinct | State::Histogram) {
            self.tally.clear();
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, value: &[u8], times: u64) -> Result<(), &'static str> {
        match &mut self.state {
            State::LongSum(total) => total.add(whole_number(value)?, times),
            State::LongMax(most) => *most = whole_number(value)?.max(*most),
            State::LongMin(least) => *least = whole_number(value)?.min(*least),
            State::DoubleSum(sum) => {
                // Multiplying would round differently.
                let term = parse_double(value).ok_or("is not a decimal number")?;
                (0..times).for_each(|_| *sum += term);
            }
            State::StringMax => {
                if compare_strings(value, &self.text).is_gt() {
                    value.clone_into(&mut self.text);
                }
            }
            State::StringMin { has_value } => {
                if !std::mem::replace(has_value, true) || compare_strings(value, &self.text).is_lt() {
                    value.clone_into(&mut self.text);
                }
            }
            State::Distinct => self.tally.entry(value).add(1, times),
            State::Histogram => {
                let (item, count) = match memrchr(b'\t', value) {
                    Some(tab) => (&value[..tab], parse_long(&value[tab + 1..])),
                    None => (value, Some(1)),
                };
                let count = count.ok_or("does not have a whole number after its last tab")?;
                self.tally.entry(item).add(count, times);
            }
        }
        Ok(())
    }

    fn close(&mut self, key: &[u8], out: &mut Output<'_>) -> io::Result<()> {
        match self.state {
            State::LongSum(total) => long_to_string(total.get(key)?, &mut self.text),
            State::LongMax(number) | State::LongMin(number) => long_to_string(number, &mut self.text),
            State::DoubleSum(sum) => double_to_string(sum, &mut self.text),
            State::StringMax | State::StringMin { .. } => {}
            State::Distinct if self.is_partial => {
                return self.tally.iter().try_for_each(|(item, _)| out.emit(key, item, 1));
            }
            State::Distinct => long_to_string(self.tally.iter().len() as i64, &mut self.text),
            State::Histogram if self.is_partial => {
                return self.tally.iter().try_for_each(|(item, count)| {
                    item.clone_into(&mut self.text);
                    self.text.push(b'\t');
                    long_to_string(count.get(key)?, &mut self.text);
                    out.emit(key, &self.text, 1)
                });
            }
            State::Histogram => self.summarize_histogram(key)?,
        }
        let key = if self.is_partial { key } else { &self.key.of(key)?[self.name_start..] };
        out.emit(key, &self.text, 1)
    }
}
