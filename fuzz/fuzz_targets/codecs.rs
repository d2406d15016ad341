//! Hadoop's block framing for Snappy and LZ4, and the members of the other codecs.
#![no_main]

use std::io::{self, Read};

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::codec::Codec;
use streamrun_fuzz::{Damage, compress, damage, pick};

fn unpack(codec: Codec, stored: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    codec.reader(Box::new(stored))?.take(1 << 20).read_to_end(&mut bytes).map(|_| bytes)
}

fuzz_target!(|input: (u8, Damage, &[u8])| {
    let (choice, harm, bytes) = input;
    let codec = pick(&Codec::ALL, choice);
    let _ = unpack(codec, bytes);

    let mut stored = compress(codec, bytes).repeat(2);
    assert_eq!(unpack(codec, &stored).unwrap(), bytes.repeat(2));
    if damage(&mut stored, &harm) {
        let _ = unpack(codec, &stored);
    }
});
