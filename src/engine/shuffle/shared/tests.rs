//! Runs on disk and in shared files, plain and compressed, beside the same runs in memory.

use fastrand::Rng;

use super::*;
use crate::engine::shuffle::tests::{Records, settings, try_to_merge};
use crate::engine::shuffle::{Budget, BufferSize, Cursor, Keying, RunStore, SortBuffer, Sorter};
use crate::format::kind::Kind;
use crate::format::record::RecordSink;

const PACKINGS: [Option<Packing>; 3] = [None, Some(Packing::Lz4), Some(Packing::Zstd)];

/// Six runs whose keys repeat. Some values are longer than any buffer, and some cannot be compressed.
fn runs(store: &RunStore, partitions: u32) -> Vec<Run> {
    let settings = settings(&[("mapreduce.job.reduces", &partitions.to_string())]);
    let (mut random, mut runs) = (Rng::with_seed(1), Vec::new());
    for run in 0..6 {
        let mut flush = |_: &mut SortBuffer| panic!("the records fit");
        let size = BufferSize { most: 4 << 20, uncounted: 4 << 20 };
        let mut sorter = Sorter::new(Keying::new(&settings, Kind::Text), size, &mut flush);
        for index in 0..1500 {
            let value = match index {
                7 => vec![b'v'; 300_000],
                9 => (0..40_000).map(|_| random.u8(..)).collect(),
                _ => format!("{run} {index:060}").into_bytes(),
            };
            sorter.record(format!("{:03}", random.u16(..900)).as_bytes(), &value).unwrap();
        }
        let (mut buffer, _) = sorter.finish().unwrap();
        buffer.sort();
        runs.push(store.store(&buffer).unwrap());
    }
    runs
}

fn merged(input: SortedInput) -> Result<Records> {
    try_to_merge(input, 1 << 20)
}

fn input(runs: &[Run], partition: u32, keys: &KeyInterval) -> SortedInput {
    let segments = runs.iter().filter_map(|run| run.partition(partition)).collect();
    SortedInput { segments, keys: keys.clone() }
}

#[test]
fn every_way_to_store_runs_gives_the_same_records() {
    let some_keys = KeyInterval { from: b"300".into(), to: Some(b"45".into()) };
    for (has_marks, has_signposts, partitions) in [(false, false, 5), (true, false, 2), (false, true, 1)] {
        let (indexing, budget) = (Indexing { has_marks, has_signposts }, Budget::new(Some(1), Some(1 << 30)));
        let in_memory = runs(&RunStore::new(budget.clone(), None, indexing), partitions);
        let mut sizes = Vec::new();
        for packing in PACKINGS {
            let spilled = runs(&RunStore::new(budget.clone(), packing, indexing).holding(0), partitions);
            assert!(!spilled.iter().any(Run::is_in_memory));
            let (folder, shared) =
                (tempfile::tempdir().unwrap(), SharedRuns::new(packing, indexing, partitions));
            let write = |runs| shared.write(folder.path(), runs, 1 << 20, &|| Ok(())).unwrap();
            let written = [&spilled[..1], &spilled[1..4], &spilled[4..]].map(write);
            let intervals = [KeyInterval::default(), some_keys.clone()];
            for keys in &intervals[..if has_marks || has_signposts { 2 } else { 1 }] {
                for partition in 0..partitions {
                    let expected = merged(input(&in_memory, partition, keys)).unwrap();
                    assert!(expected.len() > 100);
                    assert!(merged(input(&spilled, partition, keys).exact().unwrap()).unwrap() == expected);
                    let read = shared.input(&written, partition, keys.clone(), false).unwrap();
                    assert!(merged(read).unwrap() == expected, "{packing:?}");
                }
            }
            assert_eq!(folder.path().read_dir().unwrap().count(), 1);
            sizes.push(written[0].file.metadata().unwrap().len());
        }
        assert!(sizes[1] < sizes[0] / 4 && sizes[2] < sizes[1], "{sizes:?}");
    }
}

#[test]
fn a_shared_file_that_is_damaged_or_cut_short_is_an_error() {
    let indexing = Indexing { has_marks: false, has_signposts: false };
    let runs = runs(&RunStore::new(Budget::new(Some(1), Some(1 << 30)), None, indexing), 1);
    for packing in PACKINGS {
        let (folder, shared) = (tempfile::tempdir().unwrap(), SharedRuns::new(packing, indexing, 1));
        let written = [shared.write(folder.path(), &runs, 1 << 20, &|| Ok(())).unwrap()];
        let read = || shared.input(&written, 0, KeyInterval::default(), false).and_then(merged).unwrap_err();
        let file = File::options().write(true).open(&*written[0].file).unwrap();
        std::os::unix::fs::FileExt::write_all_at(&file, &[255; 16], 0).unwrap();
        assert!(read().to_string().contains("is damaged"));
        file.set_len(1000).unwrap();
        assert!(read().to_string().contains(written[0].file.to_str().unwrap()));
    }
}

#[test]
fn any_damage_to_compressed_blocks_ends_with_records_or_an_error() {
    let indexing = Indexing { has_marks: false, has_signposts: false };
    let runs = runs(&RunStore::new(Budget::new(Some(1), Some(1 << 30)), None, indexing), 40);
    for packing in [Packing::Lz4, Packing::Zstd] {
        let (folder, shared) = (tempfile::tempdir().unwrap(), SharedRuns::new(Some(packing), indexing, 1));
        let written = [shared.write(folder.path(), &runs[..2], 1 << 20, &|| Ok(())).unwrap()];
        let (sound, mut random, mut errors) =
            (std::fs::read(&*written[0].file).unwrap(), Rng::with_seed(1), 0);
        for _ in 0..300 {
            let mut damaged = sound.clone();
            damaged[random.usize(..sound.len())] ^= 1 << random.u8(..8);
            std::fs::write(&*written[0].file, damaged).unwrap();
            let input = shared.input(&written, 0, KeyInterval::default(), false);
            errors += usize::from(input.and_then(count_records).is_err());
        }
        assert!(errors > 0);
    }
}

fn count_records(input: SortedInput) -> Result<usize> {
    let mut count = 0;
    for segment in input.segments {
        let mut cursor = Cursor::new(segment, 4096);
        while cursor.advance()? {
            count += 1;
        }
    }
    Ok(count)
}
