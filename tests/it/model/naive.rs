//! What a job must give, worked out in the plainest way and with none of the engine's code.

use std::cmp::Reverse;

use super::case::{Case, Combiner, FieldRange, Outcome, Partitioner};
use super::records::Record;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Field<'a> {
    Missing,
    Text(&'a [u8]),
    Thousandths(i128),
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Directed<'a> {
    Up(Field<'a>),
    Down(Reverse<Field<'a>>),
}

fn select<'a>(range: &FieldRange, separator: u8, key: &'a [u8]) -> Option<&'a [u8]> {
    let ends: Vec<usize> = (0..key.len()).filter(|&at| key[at] == separator).take(4).collect();
    let start = range.skip + if range.first == 1 { 0 } else { ends.get(range.first - 2)? + 1 };
    let end = range.last.and_then(|last| ends.get(last - 1).copied()).unwrap_or(key.len());
    (start < key.len()).then(|| &key[start..end.max(start)])
}

fn thousandths(number: &[u8]) -> i128 {
    let text = str::from_utf8(number).unwrap();
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}{fraction:0<3}").parse().unwrap()
}

fn rank<'a>(case: &Case, key: &'a [u8]) -> Vec<Directed<'a>> {
    if case.order.is_empty() {
        return vec![Directed::Up(Field::Text(key))];
    }
    let directed = |range: &FieldRange| {
        let field = match select(range, case.separator(), key) {
            None => Field::Missing,
            Some(number) if range.numeric => Field::Thousandths(thousandths(number)),
            Some(text) => Field::Text(text),
        };
        if range.reverse { Directed::Down(Reverse(field)) } else { Directed::Up(field) }
    };
    case.order.iter().map(directed).collect()
}

fn partition(case: &Case, key: &[u8]) -> usize {
    let hash = |start, bytes: &[u8]| {
        bytes.iter().fold(start, |hash: i32, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()))
    };
    let hash = match &case.partitioner {
        _ if case.reducers == 1 => 0,
        Partitioner::Range => 0,
        Partitioner::Hash => hash(1, key),
        Partitioner::Length => key.iter().take_while(|&&byte| byte != b'\t').count() as i32,
        Partitioner::Fields(ranges) => {
            // Hadoop hashes the key as a Java string.
            let text = String::from_utf8_lossy(key);
            ranges.iter().filter_map(|range| select(range, case.separator(), text.as_bytes())).fold(0, hash)
        }
    };
    (hash & i32::MAX) as usize % case.reducers
}

fn reduce(case: &Case, sorted: &[&Record]) -> Vec<u8> {
    let mut out = Vec::new();
    let mut print = |parts: [&[u8]; 4]| parts.into_iter().for_each(|part| out.extend_from_slice(part));
    if case.combiner == Combiner::Sum {
        for group in sorted.chunk_by(|one, other| one.key == other.key) {
            let sum: i128 = group.iter().map(|record| thousandths(&record.value) / 1000).sum();
            print([&group[0].key, b"\t", sum.to_string().as_bytes(), b"\n"]);
        }
    } else {
        let end: &[u8] = if case.combiner == Combiner::Stamp { b"+\n" } else { b"\n" };
        sorted.iter().for_each(|record| print([&record.key, b"\t", &record.value, end]));
    }
    out
}

fn lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

#[track_caller]
fn assert_same(name: &str, found: &[u8], expected: &[u8]) {
    if found != expected {
        let at = found.iter().zip(expected).take_while(|(one, other)| one == other).count();
        let start = memchr::memrchr(b'\n', &found[..at]).map_or(0, |end| end + 1);
        let [found_there, expected_there] =
            [found, expected].map(|text| text[start..text.len().min(at + 60)].escape_ascii().to_string());
        let line = 1 + lines(&found[..at]);
        panic!("{name}, line {line}:\n   found {found_there:.2000}\nexpected {expected_there:.2000}");
    }
}

/// Any ranges will do, if they keep keys that tie together.
fn assert_cut_between_keys(case: &Case, sorted: &[&Record], parts: &[Vec<u8>]) {
    let mut before = 0;
    for part in parts.iter().filter(|part| !part.is_empty() && case.combiner != Combiner::Sum) {
        let ties = before > 0 && rank(case, &sorted[before - 1].key) == rank(case, &sorted[before].key);
        assert!(!ties, "two parts share the key of record {before}");
        before += lines(part);
    }
}

/// A Text's length, with the number that precedes it.
fn serialised(text: &[u8]) -> usize {
    text.len() + 1 + [127, 255, 65_535].into_iter().filter(|&most| text.len() > most).count()
}

pub fn compare(case: &Case, outcome: &Outcome) {
    let mut partitions = vec![Vec::new(); case.reducers];
    case.records.iter().for_each(|record| partitions[partition(case, &record.key)].push(record));
    partitions.iter_mut().for_each(|records| records.sort_by_cached_key(|record| rank(case, &record.key)));

    if let Partitioner::Range = case.partitioner {
        assert_same("all parts", &outcome.parts.concat(), &reduce(case, &partitions[0]));
        assert_cut_between_keys(case, &partitions[0], &outcome.parts);
    } else {
        for (index, (found, sorted)) in outcome.parts.iter().zip(&partitions).enumerate() {
            assert_same(&format!("part {index}"), found, &reduce(case, sorted));
        }
    }

    let count = case.records.len();
    let combined =
        if case.combiner == Combiner::Sum { outcome.counter("Combine output records") } else { count };
    let groups = |sorted: &Vec<&Record>| sorted.chunk_by(|one, other| one.key == other.key).count();
    let bytes = |record: &Record| serialised(&record.key) + serialised(&record.value);
    for (name, expected) in [
        ("Map input records", count),
        ("Map output records", count),
        ("Map output bytes", case.records.iter().map(bytes).sum()),
        ("Combine input records", if case.combiner == Combiner::None { 0 } else { count }),
        ("Reduce input records", combined),
        ("Reduce input groups", partitions.iter().map(groups).sum()),
        ("Reduce output records", outcome.parts.iter().map(|part| lines(part)).sum()),
    ] {
        assert_eq!(outcome.counter(name), expected, "{name}");
    }
}
