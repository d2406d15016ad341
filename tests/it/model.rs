//! The engine against a naive model, on seeded random jobs.
//!
//! `STREAMRUN_MODEL_ROUNDS=N` runs N times as many cases.

mod case;
mod naive;
mod records;

use std::ops::Range;

use case::{Case, Combiner, Outcome, Partitioner};
use fastrand::Rng;
use records::Keys;

/// Gives `check` a generator for each seed. Every test has seeds of its own.
fn for_seeds(seeds: Range<u64>, check: impl Fn(&mut Rng)) {
    let rounds = std::env::var("STREAMRUN_MODEL_ROUNDS").map_or(1, |text| text.parse().unwrap());
    for seed in (0..rounds).flat_map(|round| seeds.clone().map(move |seed| seed + 1000 * round)) {
        eprintln!("seed {seed}");
        check(&mut Rng::with_seed(seed));
    }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Runs the case, and compares its parts and counters with the model's.
fn check(case: &Case) -> Outcome {
    let outcome = case.run();
    naive::compare(case, &outcome);
    outcome
}

#[test]
fn small_jobs() {
    for_seeds(0..100, |rng| {
        let records = pick(rng, &[0, 1, 2, 30, 300, 300, 2000, 2000]);
        check(&Case::random(rng, records, 0..40));
    });
}

#[test]
fn hundreds_of_reducers() {
    for_seeds(100..105, |rng| {
        let case = Case::random(rng, 4000, 0..20);
        check(&Case { reducers: pick(rng, &[255, 256, 257, 600]), reducer_is_a_process: false, ..case });
    });
}

#[test]
fn many_small_files() {
    for_seeds(200..204, |rng| {
        let case = Case::random(rng, 3000, 0..20);
        check(&Case { files: 150, split_size: 1 << 20, workers: rng.usize(1..=3), ..case });
    });
}

#[test]
fn spills_and_merges_in_several_passes() {
    for_seeds(300..304, |rng| {
        // Eight workers leave no memory for runs, and each may merge only 32 at once.
        let case = Case::uncombined(rng, 12_000, 200..600);
        let reducers = rng.usize(1..=2);
        let outcome = check(&Case { memory: "1M", workers: 8, split_size: 40 << 10, reducers, ..case });
        assert!(outcome.counter("Spilled Records") > 0);
    });
}

#[test]
fn one_split_fills_many_buffers() {
    for_seeds(400..406, |rng| {
        let case = Case::random(rng, 25_000, 0..120);
        check(&Case { memory: pick(rng, &["1M", "6M"]), files: 1, split_size: 1 << 30, ..case });
    });
}

#[test]
fn spare_workers_sort_and_merge_for_one_task() {
    for_seeds(500..503, |rng| {
        let case = Case::uncombined(rng, 12_000, 1500..3000);
        check(&Case { memory: "32M", workers: 8, files: 1, split_size: 1 << 30, reducers: 1, ..case });
    });
}

#[test]
fn records_larger_than_the_buffers() {
    for_seeds(600..604, |rng| {
        let mut case = Case::uncombined(rng, 300, 0..20);
        for length in [16 << 10, 64 << 10, 128 << 10, 256 << 10, 512 << 10, 1200 << 10] {
            let record = &mut case.records[rng.usize(..300)];
            let is_key = rng.bool() && case.keys == Keys::Bytes;
            let long = if is_key { &mut record.key } else { &mut record.value };
            long.resize(length + rng.usize(..40) - 20, b'a');
        }
        check(&Case { memory: "1M", split_size: pick(rng, &[100 << 10, 1 << 30]), ..case });
    });
}

/// Repeats are counted only while that pays. A key's values must stay in order as counting stops and starts.
#[test]
fn phases_of_repeated_and_unique_records() {
    for_seeds(700..702, |rng| {
        let records = records::phases(rng);
        let case = Case { records, files: 1, split_size: 1 << 30, memory: "64M", ..Case::plain() };
        check(&Case { workers: rng.usize(1..=2), reducers: rng.usize(1..=3), ..case });
    });
}

#[test]
fn workers_change_no_byte_even_if_the_combiner_shows_its_batches() {
    for (files, split_size) in [(1, 1 << 30), (2, 300 << 10), (80, 1 << 20)] {
        for_seeds(800..801, |rng| {
            let case = Case {
                records: records::random(rng, Keys::Numbers(b','), 20_000, 50..200),
                combiner: Combiner::Number,
                partitioner: pick(rng, &[Partitioner::Hash, Partitioner::Range]),
                reducers: 3,
                memory: "12M",
                files,
                split_size,
                ..Case::plain()
            };
            let alone = Case { workers: 1, ..case.clone() }.run();
            assert_eq!(alone.counter("Reduce output records"), 20_000);
            assert!(alone.parts == Case { workers: 8, ..case }.run().parts, "the outputs differ");
        });
    }
}

#[test]
fn neither_workers_nor_memory_move_the_ranges() {
    for_seeds(900..902, |rng| {
        let case = Case {
            records: records::random(rng, Keys::Bytes, 15_000, 0..60),
            partitioner: Partitioner::Range,
            reducers: 5,
            files: pick(rng, &[1, 40]),
            ..Case::plain()
        };
        let alone = check(&Case { workers: 1, memory: "64M", ..case.clone() });
        assert!(alone.parts == Case { workers: 8, memory: "1M", ..case }.run().parts, "the outputs differ");
    });
}

#[test]
fn random_cuts_change_no_byte_and_no_counter() {
    let further_ranges = std::cell::Cell::new(0);
    for_seeds(910..950, |rng| {
        let records = pick(rng, &[1, 2, 30, 300, 2000, 2000]);
        let case = Case {
            workers: pick(rng, &[2, 3, 8]),
            is_gzipped: rng.u8(..3) == 0,
            ..Case::random(rng, records, 0..40)
        };
        let (plain, cut) = (case.run(), check(&Case { cuts: Some(rng.u32(..)), ..case.clone() }));
        assert!(plain.parts == cut.parts, "the outputs differ");
        for counter in [
            "Map input records",
            "Map output records",
            "Map output bytes",
            "Reduce input groups",
            "Reduce output records",
        ] {
            assert_eq!(plain.counter(counter), cut.counter(counter), "{counter}");
        }
        further_ranges.update(|ranges| ranges + cut.further_ranges);
    });
    assert!(further_ranges.get() > 400, "only {} cuts were made", further_ranges.get());
}
