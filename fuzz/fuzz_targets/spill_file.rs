//! Sorted runs in a shared file: merging any bytes ends with records or an error.
#![no_main]

use std::io::Write;

use libfuzzer_sys::fuzz_target;
use serde_json::{from_value, json};
use streamrun::internals::shuffle::{Cursor, KeyInterval, Merger};
use tempfile::NamedTempFile;

fn merge(cursors: Vec<Cursor>) -> streamrun::Result<usize> {
    let (mut merger, mut bytes) = (Merger::new(cursors, &KeyInterval::default())?, 0);
    while let Some((record, _)) = merger.peek() {
        bytes += record.key().len() + record.value().len();
        merger.pop()?;
    }
    Ok(bytes)
}

fuzz_target!(|input: (u8, [&[u8]; 3])| {
    let (block_size, runs) = input;
    let mut file = NamedTempFile::new().unwrap();
    let mut end = 0;
    let cursors = runs.map(|run| {
        file.write_all(run).unwrap();
        end += run.len();
        // Segments reach a reducer on another host in this form.
        let segment = json!({
            "place": { "Shared": file.path().as_os_str() },
            "range": end - run.len()..end,
            "longest_record": 1000,
        });
        Cursor::new(from_value(segment).unwrap(), 16 + usize::from(block_size))
    });
    if let Ok(bytes) = merge(cursors.into()) {
        assert!(bytes <= end);
    }
});
