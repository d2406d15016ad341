//! Sorted runs in a shared file, plain or compressed: merging any bytes ends with records or an error.
#![no_main]

use std::io::Write;

use libfuzzer_sys::fuzz_target;
use serde_json::{from_value, json};
use streamrun::internals::shuffle::{Cursor, Indexing, KeyInterval, Merger, Packing, SharedRuns};
use tempfile::NamedTempFile;

fn merge(cursors: Vec<Cursor>) -> streamrun::Result<u64> {
    let (mut merger, mut bytes) = (Merger::new(cursors, &KeyInterval::default())?, 0);
    while let Some((record, _)) = merger.peek() {
        bytes += (record.key().len() + record.value().len()) as u64;
        merger.pop()?;
    }
    Ok(bytes)
}

fuzz_target!(|input: (u8, u8, [(u16, &[u8]); 3])| {
    let (block_size, packing, runs) = input;
    let packing = [None, Some(Packing::Lz4), Some(Packing::Zstd)][usize::from(packing % 3)];
    let mut file = NamedTempFile::new().unwrap();
    let mut start = 0;
    let runs = runs.map(|(plain, stored)| {
        let end = start + stored.len() as u64;
        let table = [start, start, start + u64::from(plain), end].map(u64::to_le_bytes);
        file.write_all(&[stored, table.as_flattened()].concat()).unwrap();
        start = end + 32;
        // A run reaches a reducer on another host in this form.
        let run = json!({
            "file": file.path(), "table": end, "details": 0..0, "longest_record": 1000, "length": plain, "records": 0,
        });
        from_value(run).unwrap()
    });
    let shared = SharedRuns::new(packing, Indexing { has_marks: false, has_signposts: false }, 1);
    let input = shared.input(&runs, 0, KeyInterval::default(), false).unwrap();
    let length = input.length();
    let cursors =
        input.segments.into_iter().map(|segment| Cursor::new(segment, 16 + usize::from(block_size)));
    if let Ok(bytes) = merge(cursors.collect()) {
        assert!(bytes <= length);
    }
});
