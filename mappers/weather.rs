//! `weather`: reads fixed-position records such as `China2013inbeijing023isok0`.

use std::ops::Range;

use super::common::decimal::Decimal;
use super::common::failure::{Cause, Failure};
use super::common::input::Input;
use super::common::output::Output;
use super::common::rows::{self, Record, RowReader};
use super::common::stage::Stage;

const YEAR: Range<usize> = 5..9;
const TEMPERATURE: Range<usize> = 18..21;
const QUALITY: Range<usize> = 23..25;
/// Stands for no reading. It is one character wider than the temperature.
const MISSING: &[u8] = b"9999";

#[derive(clap::Args)]
#[command(
    after_help = "A record looks like China2013inbeijing023isok0. Counted from 0 with the end left out, \
    characters 5..9 are the year, 18..21 the temperature and 23..25 the quality. A temperature of 9999 and a \
    quality other than ok are skipped and counted."
)]
pub struct Weather {}

impl Stage for Weather {
    const NAME: &str = "weather";
    const ABOUT: &str = "Print year<TAB>temperature for each good fixed-position weather record";

    fn run(self, input: Input, output: &mut Output) -> Result<(), Failure> {
        let mut reader = Reader::default();
        rows::map(input, output, &mut reader)?;
        rows::count("Missing readings", reader.missing)?;
        rows::count("Readings not ok", reader.not_ok)
    }
}

#[derive(Default)]
struct Reader {
    missing: u64,
    not_ok: u64,
    narrowed: Vec<u8>,
}

impl RowReader for Reader {
    fn heading_length(&mut self, lines: &[&[u8]]) -> Result<usize, (usize, Cause)> {
        Ok(lines.iter().take_while(|line| !resembles_record(line)).count())
    }

    #[inline]
    fn read<'a>(&'a mut self, line: &'a [u8]) -> Result<Record<'a>, Cause> {
        if rows::is_blank(line) {
            return Ok(None);
        }
        let line = if line.is_ascii() { line } else { narrow(line, &mut self.narrowed) };
        // Spaces in front may pad a short country, so they go only if the record does not read with them.
        let record = line.trim_ascii_start();
        let unquoted = record.strip_prefix(b"\"").unwrap_or(record);
        let reading = parse(line).or_else(|_| parse(unquoted))?;
        if line.len() >= 2 * QUALITY.end
            && (QUALITY.end..line.len()).any(|start| parse(&line[start..]).is_ok())
        {
            return Err("the line holds more than one record");
        }
        match reading {
            Reading::Good { year, temperature } => return Ok(Some((year, temperature))),
            Reading::Missing => self.missing += 1,
            Reading::NotOk => self.not_ok += 1,
        }
        Ok(None)
    }
}

enum Reading<'a> {
    Good { year: &'a [u8], temperature: &'a [u8] },
    Missing,
    NotOk,
}

#[inline]
fn parse(record: &[u8]) -> Result<Reading<'_>, Cause> {
    if record.len() < QUALITY.end {
        return Err("a record has at least 25 characters");
    }
    let (year, temperature) = (&record[YEAR], record[TEMPERATURE].trim_ascii());
    if !year.iter().all(u8::is_ascii_digit) {
        return Err("characters 5..9 are not a year");
    }
    if record[TEMPERATURE.start..].starts_with(MISSING) {
        return Ok(Reading::Missing);
    }
    if Decimal::parse(temperature).is_err() || temperature.iter().any(u8::is_ascii_alphabetic) {
        return Err("characters 18..21 are not a temperature");
    }
    // A record whose end has slipped must not pass for one of poor quality.
    match (&record[TEMPERATURE.end..QUALITY.start], &record[QUALITY]) {
        ([b'0'..=b'9' | b'.', _], _) => Err("the temperature is wider than characters 18..21"),
        (_, b"ok") => Ok(Reading::Good { year, temperature }),
        (b"is", [first, _]) if *first != b' ' => Ok(Reading::NotOk),
        _ => Err("characters 21..25 are not `is` and a quality"),
    }
}

/// Writes one byte for each character. A byte that is not UTF-8 counts as one.
fn narrow<'a>(line: &[u8], narrowed: &'a mut Vec<u8>) -> &'a [u8] {
    narrowed.clear();
    for chunk in line.utf8_chunks() {
        narrowed.extend(chunk.valid().chars().map(|character| u8::try_from(character).unwrap_or(b'?')));
        narrowed.extend(chunk.invalid());
    }
    narrowed
}

/// Titles keep their numbers apart from their words. Records, even damaged ones, run them together or
/// end in a quality.
fn resembles_record(line: &[u8]) -> bool {
    let digit_then_letter = |pair: &[u8]| pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic();
    let letter_then_year =
        |run: &[u8]| run[0].is_ascii_alphabetic() && run[1..].iter().all(u8::is_ascii_digit);
    let has_word =
        |word: &[u8]| line.split(|byte| !byte.is_ascii_alphabetic()).any(|run| run.ends_with(word));
    parse(line).is_ok()
        || !line.starts_with(b"# ")
            && (line.windows(2).any(digit_then_letter)
                || line.windows(1 + YEAR.len()).any(letter_then_year)
                || has_word(b"isok")
                || has_word(b"ok") && line.iter().any(u8::is_ascii_digit))
}
