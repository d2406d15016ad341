//! Avro's container: a sound file gives its records in splits of any size, and a damaged one does not panic.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::input::InputFormat;
use streamrun_fuzz::{Damage, damage, pick, read_in_splits, reader};

const SYNC: &[u8] = b"0123456789abcdef";
const CODECS: [&str; 6] = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"];

/// For fewer than 64 bytes.
fn sized(bytes: &[u8]) -> Vec<u8> {
    [&[2 * bytes.len() as u8], bytes].concat()
}

fuzz_target!(|input: (u8, u8, Damage, Vec<[u8; 5]>)| {
    let (codec, split_size, harm, records) = input;
    let codec = pick(&CODECS, codec);
    let entries =
        ["avro.codec", codec, "avro.schema", "\"bytes\""].map(|text| sized(text.as_bytes())).concat();
    let mut file = [b"Obj\x01\x04", &entries[..], b"\0", SYNC].concat();
    for record in &records {
        file.extend([b"\x02", &sized(&sized(record))[..], SYNC].concat());
    }
    let is_sound = !damage(&mut file, &harm) && codec == "null";
    let found = read_in_splits(&reader(InputFormat::AvroAsText), &file, None, 1 + u64::from(split_size));
    if is_sound {
        assert!(found.unwrap().iter().map(|(key, _)| key).eq(&records));
    }
});
