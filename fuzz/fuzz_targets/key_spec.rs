//! `-k` options and their sort keys: any keys sort, and text ranges sort as their bytes do.
#![no_main]

use std::cmp::Ordering;

use libfuzzer_sys::fuzz_target;
use streamrun::Job;
use streamrun::internals::format::kind::Kind;
use streamrun::internals::format::record::RecordSink;
use streamrun::internals::job::{KeySpec, Order, Partitioner, Settings};
use streamrun::internals::shuffle::{BufferSize, Keying, SortBuffer, Sorter};
use streamrun_fuzz::pick;

const WORDS: [&str; 14] =
    [" -k", " -k1", " -k2", " -", "n", "r", ",", ".", "0", "1", "2", "3", "4294967295", "é"];

fn compare(spec: &KeySpec, one: &[u8], other: &[u8]) -> Ordering {
    spec.ranges.iter().fold(Ordering::Equal, |so_far, range| {
        let order = spec.select(range, one).cmp(&spec.select(range, other));
        so_far.then(if range.reverse { order.reverse() } else { order })
    })
}

fuzz_target!(|input: (u8, &[u8], &[u8])| {
    let (choice, words, keys) = input;
    let separator = pick(&[",", "\0", "::"], choice).as_bytes();
    let _ = KeySpec::parse(&String::from_utf8_lossy(words), separator);
    let options: String = words.iter().take(60).map(|&word| pick(&WORDS, word)).collect();
    let Ok(spec) = KeySpec::parse(&options, separator) else { return };

    let mut settings = Settings::of(&Job::default()).unwrap();
    (settings.order, settings.partitioner) =
        (Order::Fields(spec.clone()), Partitioner::Fields(Some(spec.clone())));
    settings.reducers = 2;
    let mut flush = |_: &mut SortBuffer| unreachable!("the keys fit");
    let mut sorter = Sorter::new(
        Keying::new(&settings, Kind::Text),
        BufferSize { most: 1 << 20, uncounted: 1 << 20 },
        &mut flush,
    );
    let keys = keys.split(|&byte| byte == b'\n').take(20);
    keys.clone().for_each(|key| sorter.record(&key[..key.len().min(300)], b"").unwrap());
    let (mut buffer, _) = sorter.finish().unwrap();
    buffer.sort();
    assert_eq!(buffer.records().map(|record| record.count()).sum::<u64>(), keys.count() as u64);
    if spec.ranges.iter().all(|range| !range.numeric) {
        for (_, records) in buffer.partitions() {
            assert!(records.is_sorted_by(|one, other| compare(&spec, one.key(), other.key()).is_le()));
        }
    }
});
