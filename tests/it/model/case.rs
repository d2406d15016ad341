//! A random job, and running it with the real binary.

use std::fs;
use std::ops::Range;

use fastrand::Rng;

use super::pick;
use super::records::{self, Keys, Record};
use crate::support::{Ran, Sandbox};

/// One `-k` option. Fields count from 1, and `skip` bytes of the first are left out.
#[derive(Clone, Copy, Debug)]
pub struct FieldRange {
    pub first: usize,
    pub skip: usize,
    pub last: Option<usize>,
    pub numeric: bool,
    pub reverse: bool,
}

#[derive(Clone, Debug)]
pub enum Partitioner {
    Hash,
    Fields(Vec<FieldRange>),
    Range,
    /// A program that goes by the length of a line's first field.
    Length,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    None,
    /// Adds a `+` to each value, which shows that it saw the record once.
    Stamp,
    /// `bundled:sum`, which is then the reducer too.
    Sum,
    /// Adds its line number to each value. The model cannot predict that.
    Number,
}

#[derive(Clone)]
pub struct Case {
    pub keys: Keys,
    pub records: Vec<Record>,
    /// Empty for byte order.
    pub order: Vec<FieldRange>,
    pub partitioner: Partitioner,
    pub combiner: Combiner,
    pub reducers: usize,
    pub reducer_is_a_process: bool,
    pub files: usize,
    pub split_size: usize,
    pub memory: &'static str,
    pub workers: usize,
    /// With `-parallel`, and this seed for cutting running tasks.
    pub cuts: Option<u32>,
    pub is_gzipped: bool,
}

pub struct Outcome {
    pub parts: Vec<Vec<u8>>,
    /// The tasks that were cut from others.
    pub further_ranges: usize,
    stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn counter(&self, name: &str) -> usize {
        let total = self.stderr.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='));
        total.map_or(0, |digits| digits.parse().unwrap())
    }
}

fn ranges(rng: &mut Rng, keys: Keys) -> Vec<FieldRange> {
    let range = |rng: &mut Rng| {
        let (first, reverse) = (rng.usize(1..=3), rng.bool());
        if matches!(keys, Keys::Numbers(_)) && rng.u8(..4) > 0 {
            return FieldRange { first, skip: 0, last: Some(first), numeric: true, reverse };
        }
        let last = pick(rng, &[None, Some(first), Some(first), Some(first + 1)]);
        FieldRange { first, skip: pick(rng, &[0, 0, 0, 1, 3]), last, numeric: false, reverse }
    };
    (0..rng.usize(1..=3)).map(|_| range(rng)).collect()
}

fn options(ranges: &[FieldRange]) -> String {
    let option = |range: &FieldRange| {
        let last = range.last.map_or_else(String::new, |last| format!(",{last}"));
        let flags =
            [(range.numeric, "n"), (range.reverse, "r")].map(|(is_on, flag)| if is_on { flag } else { "" });
        format!("-k{}.{}{last}{}", range.first, range.skip + 1, flags.concat())
    };
    ranges.iter().map(option).collect::<Vec<_>>().join(" ")
}

impl Case {
    pub fn plain() -> Self {
        Self {
            keys: Keys::Bytes,
            records: Vec::new(),
            order: Vec::new(),
            partitioner: Partitioner::Hash,
            combiner: Combiner::None,
            reducers: 1,
            reducer_is_a_process: true,
            files: 1,
            split_size: 200 << 10,
            memory: "64M",
            workers: 2,
            cuts: None,
            is_gzipped: false,
        }
    }

    pub fn random(rng: &mut Rng, count: usize, value_lengths: Range<usize>) -> Self {
        let mut case = Self::uncombined(rng, count, value_lengths);
        case.combiner = pick(rng, &[Combiner::None, Combiner::None, Combiner::Stamp]);
        if case.keys == Keys::Bytes && case.order.is_empty() && rng.u8(..4) == 0 {
            case.combiner = Combiner::Sum;
            case.records.iter_mut().for_each(|record| record.value = rng.i8(-1..3).to_string().into());
        }
        case
    }

    pub fn uncombined(rng: &mut Rng, count: usize, value_lengths: Range<usize>) -> Self {
        let separator = pick(rng, b",\t");
        let keys = pick(rng, &[Keys::Bytes, Keys::Bytes, Keys::Fields(separator), Keys::Numbers(separator)]);
        let records = records::random(rng, keys, count, value_lengths);
        let order =
            if rng.u8(..4) < 1 + 2 * u8::from(keys != Keys::Bytes) { ranges(rng, keys) } else { vec![] };
        let by_fields = Partitioner::Fields(ranges(rng, Keys::Bytes));
        let size: usize = records.iter().map(|record| record.key.len() + record.value.len()).sum();
        Self {
            keys,
            records,
            order,
            partitioner: pick(rng, &[Partitioner::Hash, by_fields, Partitioner::Range, Partitioner::Length]),
            combiner: Combiner::None,
            reducers: pick(rng, &[1, 1, 2, 3, 7]),
            reducer_is_a_process: rng.bool(),
            files: rng.usize(1..=3),
            split_size: 1 + size / pick(rng, &[1, 2, 7]),
            memory: pick(rng, &["1M", "8M", "64M"]),
            workers: pick(rng, &[1, 2, 3, 8]),
            cuts: None,
            is_gzipped: false,
        }
    }

    pub fn separator(&self) -> u8 {
        match self.keys {
            Keys::Bytes => b',',
            Keys::Fields(separator) | Keys::Numbers(separator) => separator,
        }
    }

    pub fn flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        let mut add = |flag: &str, value: &dyn ToString| flags.extend([flag.into(), value.to_string()]);
        add("-mapper", &"cat");
        add("-numReduceTasks", &self.reducers);
        add("-splitSize", &self.split_size);
        add("-memory", &self.memory);
        add("-workers", &self.workers);
        if let Some(seed) = self.cuts {
            add("-parallel", &"true");
            add("-D", &format!("streamrun.parallel.random.cuts={seed}"));
            add("-report", &"report.json");
        }
        match self.separator() {
            b'\t' => add("-D", &"stream.num.map.output.key.fields=3"),
            _ => add("-D", &"mapreduce.map.output.key.field.separator=,"),
        }
        if !self.order.is_empty() {
            add("-D", &"mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator");
            add("-D", &format!("mapreduce.partition.keycomparator.options={}", options(&self.order)));
        }
        match &self.partitioner {
            Partitioner::Hash => {}
            Partitioner::Range => add("-partitioner", &"range"),
            Partitioner::Length => add("-partitioner", &"./by-length"),
            Partitioner::Fields(ranges) => {
                add("-partitioner", &"KeyFieldBasedPartitioner");
                add("-D", &format!("mapreduce.partition.keypartitioner.options={}", options(ranges)));
            }
        }
        match self.combiner {
            Combiner::None => {}
            Combiner::Stamp => add("-combiner", &"sed s/$/+/"),
            Combiner::Sum => add("-combiner", &"bundled:sum"),
            Combiner::Number => add("-combiner", &"awk '{ print $0 \"#\" NR }'"),
        }
        match self.combiner {
            Combiner::Sum => add("-reducer", &"bundled:sum"),
            _ if self.reducer_is_a_process => add("-reducer", &"cat"),
            _ => {}
        }
        flags
    }

    pub fn run(&self) -> Outcome {
        let sandbox = Sandbox::new();
        sandbox.script("by-length", r#"tr -c '\t\n' x | awk -F '\t' -v n="$1" '{ print length($1) % n }'"#);
        for file in 0..self.files {
            let [start, end] = [file, file + 1].map(|index| index * self.records.len() / self.files);
            let mut text = Vec::new();
            for (index, Record { key, value }) in self.records[start..end].iter().enumerate() {
                // An empty value may be written with or without its tab.
                let tab: &[u8] = if value.is_empty() && index % 2 == 0 { b"" } else { b"\t" };
                [key, tab, value, b"\n"].into_iter().for_each(|part| text.extend_from_slice(part));
            }
            sandbox.write(format!("in/{file:04}"), text);
        }
        if self.is_gzipped {
            sandbox.sh("gzip -1 in/*").succeeds();
        }
        let mut command = sandbox.command("streamrun");
        command.args(["-input", "in", "-output", "out"]).args(self.flags()).env("LC_ALL", "C");
        eprintln!(
            "{} records of {:?} in {} files: {:?}",
            self.records.len(),
            self.keys,
            self.files,
            self.flags()
        );
        let stderr = Ran::of(&mut command).succeeds().stderr;
        assert_eq!(sandbox.names("out").len(), self.reducers + 1);
        let part = |index| fs::read(sandbox.path(format!("out/part-{index:05}"))).unwrap();
        let report = self.cuts.map(|_| sandbox.read("report.json")).unwrap_or_default();
        let further_ranges = report.matches("\"range\": ").count() - report.matches("\"range\": 0").count();
        Outcome { parts: (0..self.reducers).map(part).collect(), further_ranges, stderr }
    }
}
