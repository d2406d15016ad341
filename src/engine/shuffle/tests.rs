//! The sort, the table of repeats and the merge, each beside the standard library's stable sort.

use fastrand::Rng;

use super::*;
use crate::format::kind::Kind;
use crate::format::record::RecordSink;
use crate::job::{Definition, Job, Settings};

pub(super) type Records = Vec<(Vec<u8>, Vec<u8>)>;

pub(super) fn settings(properties: &[(&str, &str)]) -> Settings {
    let define = properties.iter().map(|(name, value)| Definition::new(*name, value)).collect();
    Settings::of(&Job { define, ..Job::default() }).unwrap()
}

/// Keys that share long prefixes, end in zeros and repeat.
fn records(random: &mut Rng, count: usize) -> Records {
    let prefix = vec![b'p'; [0, 5, 10, 11, 12, 210, 300][random.usize(..7)]];
    let record = |index: usize| {
        let ending = (0..random.usize(..5)).map(|_| [0, 1, b'a', 255][random.usize(..4)]);
        let key = prefix.iter().copied().chain(ending).collect();
        (key, (index / 50).to_string().into_bytes())
    };
    (0..count).map(record).collect()
}

fn sorted_buffer(settings: &Settings, records: &[(Vec<u8>, Vec<u8>)]) -> SortBuffer {
    let mut flush = |_: &mut SortBuffer| panic!("the records fit");
    let size = BufferSize { most: 4 << 20, uncounted: 4 << 20 };
    let mut sorter = Sorter::new(Keying::new(settings, Kind::Text), size, &mut flush);
    records.iter().for_each(|(key, value)| sorter.record(key, value).unwrap());
    let (mut buffer, _) = sorter.finish().unwrap();
    buffer.sort();
    buffer
}

fn runs(settings: &Settings, records: &Records, count: usize) -> Vec<Run> {
    let indexing = Indexing { has_marks: true, has_signposts: true };
    let store = RunStore::new(Budget::new(Some(1), Some(4 << 20)), None, indexing);
    let chunks = records.chunks(records.len().div_ceil(count));
    chunks.map(|chunk| store.store(&sorted_buffer(settings, chunk)).unwrap()).collect()
}

fn input(runs: &[Run]) -> SortedInput {
    SortedInput { segments: runs.iter().filter_map(|run| run.partition(0)).collect(), ..Default::default() }
}

fn merged(input: SortedInput, memory: usize) -> Records {
    try_to_merge(input, memory).unwrap()
}

pub(super) fn try_to_merge(input: SortedInput, memory: usize) -> crate::Result<Records> {
    let mut all = Records::new();
    let drain = |merger: &mut Merger| {
        while let Some((record, _)) = merger.peek() {
            record.pass_to(&mut all)?;
            merger.pop()?;
        }
        Ok(())
    };
    with_merger(input, memory, 1, &|| Ok(()), drain).map(|()| all)
}

fn stably_sorted(mut records: Records) -> Records {
    records.sort_by(|one, other| one.0.cmp(&other.0));
    records
}

#[test]
fn a_buffer_sorts_stably() {
    for seed in 0..30 {
        let records = records(&mut Rng::with_seed(seed), 1000);
        let mut got = Records::new();
        sorted_buffer(&settings(&[]), &records)
            .records()
            .for_each(|record| record.pass_to(&mut got).unwrap());
        assert_eq!(got, stably_sorted(records), "seed {seed}");
    }
}

#[test]
fn keys_that_tie_at_several_depths_sort_stably() {
    let mut random = Rng::with_seed(1);
    let mut record = |index: usize| {
        let parts =
            (0..random.usize(1..5)).map(|_| ["a", "b-long-section/", "c-long-section/"][random.usize(..3)]);
        (format!("https://host/{}", parts.collect::<String>()).into(), index.to_string().into())
    };
    let (records, mut got): (Records, _) = ((0..20_000).map(&mut record).collect(), Records::new());
    sorted_buffer(&settings(&[]), &records).records().for_each(|record| record.pass_to(&mut got).unwrap());
    assert!(got == stably_sorted(records));
}

#[test]
fn a_repeat_is_counted_only_while_no_other_value_comes_between() {
    let records: Records = ["1", "1", "2", "1", "1", "1"].map(|value| (b"k".into(), value.into())).into();
    let counts: Vec<_> = sorted_buffer(&settings(&[]), &records).records().map(Record::count).collect();
    assert_eq!(counts, [2, 1, 3]);
}

#[test]
fn a_table_that_grows_and_forgets_keys_keeps_the_order_stable() {
    let mut random = Rng::with_seed(1);
    let mut record = |_| {
        let most = 1 << random.u32(1..17);
        (
            format!("{:01$}", random.u32(..most), random.usize(..2) * 20).into(),
            vec![b'0' + u8::from(random.u8(..) < 20)],
        )
    };
    let records: Records = (0..80_000).map(&mut record).collect();
    let (buffer, mut got) = (sorted_buffer(&settings(&[]), &records), Records::new());
    buffer.records().for_each(|record| record.pass_to(&mut got).unwrap());
    assert!(buffer.records().count() < records.len() / 2);
    assert!(got == stably_sorted(records));
}

#[test]
fn the_last_reading_frees_its_own_records_and_no_others() {
    let records: Records =
        (0..12_000).map(|number| (format!("{number:05}").into(), vec![b'v'; 250])).collect();
    let store = RunStore::new(
        Budget::new(Some(1), Some(1 << 30)),
        None,
        Indexing { has_marks: true, has_signposts: false },
    );
    let runs = [store.store(&sorted_buffer(&settings(&[]), &records)).unwrap()];
    let halves = input(&runs).part_at(b"10000").unwrap();
    assert!(merged(halves.below.clone().for_last_reading(), 1 << 20) == records[..10_000]);
    assert!(merged(halves.rest.for_last_reading(), 1 << 20) == records[10_000..]);
    let again = with_merger(halves.below, 1 << 20, 1, &|| Ok(()), |_| Ok(()));
    assert!(again.unwrap_err().to_string().contains("freed"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_last_reading_of_a_spill_frees_its_own_bytes_and_no_others() {
    let records: Records =
        (0..12_000).map(|number| (format!("{number:05}").into(), vec![b'v'; 250])).collect();
    let indexing = Indexing { has_marks: true, has_signposts: false };
    let store = RunStore::new(Budget::new(Some(1), None), None, indexing).holding(0);
    let runs = [store.store(&sorted_buffer(&settings(&[]), &records)).unwrap()];
    let thirds = input(&runs).part_at(b"08000").unwrap();
    let (last, thirds) = (thirds.rest, thirds.below.part_at(b"03000").unwrap());
    assert!(merged(thirds.rest.clone().for_last_reading(), 1 << 20) == records[3000..8000]);
    assert!(merged(thirds.below, 1 << 20) == records[..3000]);
    assert!(merged(last, 1 << 20) == records[8000..]);
    assert!(try_to_merge(thirds.rest, 1 << 20).unwrap_err().to_string().contains("freed"));
}

#[test]
fn a_merge_is_stable_in_one_pass_or_several() {
    for seed in 0..12 {
        let records = records(&mut Rng::with_seed(seed), 12_000);
        let runs = runs(&settings(&[]), &records, 1 + seed as usize);
        for memory in [2 << 10, 32 << 10, 8 << 20] {
            assert!(merged(input(&runs), memory) == stably_sorted(records.clone()), "seed {seed}");
        }
    }
}

#[test]
fn cuts_keep_each_first_field_whole_in_any_order() {
    let comparator = ("mapreduce.job.output.key.comparator.class", "KeyFieldBasedComparator");
    for options in ["", "-k1,1 -k2,2nr", "-k1,1nr", "-k1,2", "-r"] {
        let settings = settings(&[
            comparator,
            ("mapreduce.partition.keycomparator.options", options),
            ("mapreduce.map.output.key.field.separator", "."),
            ("stream.map.output.field.separator", "."),
        ]);
        let mut random = Rng::with_seed(1);
        let record = |_| {
            let field = format!("{}{}", random.u8(..40), ["", "-x"][random.usize(..2)]);
            let rest =
                if options != "-r" && random.bool() { String::new() } else { format!(".{}", random.u16(..)) };
            ((field + &rest).into_bytes(), Vec::new())
        };
        let runs = runs(&settings, &(0..5000).map(record).collect(), 3);
        let (mut head, whole) = (input(&runs), merged(input(&runs), 1 << 20));
        let cutter = GroupCutter {
            groups: settings.groups.as_ref().unwrap(),
            order: &settings.order,
            kind: Kind::Text,
        };
        let each = head.length() / 8;
        let tails = cutter.cut(&mut head, 7, each).unwrap();
        assert_eq!(tails.len(), 7, "{options}");
        let ranges = [head].into_iter().chain(tails.into_iter().rev().map(|tail| tail.input));
        let ranges: Vec<_> = ranges.map(|range| merged(range, 1 << 20)).collect();
        assert!(ranges.concat() == whole, "{options}");
        let mut owners = std::collections::HashMap::new();
        for (index, range) in ranges.iter().enumerate() {
            assert!((300..1000).contains(&range.len()), "{options}: {}", range.len());
            for (key, _) in range {
                let field = key.split(|byte| *byte == b'.').next();
                assert_eq!(*owners.entry(field).or_insert(index), index, "{options}: {}", key.escape_ascii());
            }
        }
    }
}

#[test]
fn range_boundaries_allow_for_repeats_and_depend_on_no_cut() {
    let mut records: Records =
        (0..20_000).map(|number| (format!("{number:05}").into(), b"1".into())).collect();
    records.extend(vec![(b"00100".to_vec(), b"1".to_vec()); 20_000]);
    Rng::with_seed(1).shuffle(&mut records);
    let boundaries = |tasks: usize| {
        let mut whole = Sample::new(3, false);
        for chunk in records.chunks(records.len().div_ceil(tasks)) {
            let mut sample = Sample::new(3, false);
            chunk.iter().for_each(|(key, value)| sample.offer(key, key, value));
            whole.merge(sample);
        }
        whole.boundaries(3, &runs(&settings(&[]), &records, tasks)).unwrap()
    };
    let [after_hot_key, middle] = &boundaries(1)[..] else { panic!("three partitions have two boundaries") };
    assert!((b"00101".to_vec()..b"00200".to_vec()).contains(after_hot_key));
    assert!((b"09000".to_vec()..b"11000".to_vec()).contains(middle));
    assert_eq!(boundaries(7), boundaries(1));
}
