//! Splitting bzip2: however a file is cut or damaged, it gives its own lines or an error.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::codec::Codec;
use streamrun::internals::format::input::InputFormat;
use streamrun_fuzz::{Damage, compress, damage, read_in_splits, reader, values};

fuzz_target!(|input: (u8, Damage, [Vec<u8>; 3])| {
    let (split_size, harm, members) = input;
    let reader = reader(InputFormat::Text { delimiter: None });
    let Ok(expected) = read_in_splits(&reader, &members.concat(), None, u64::MAX) else { return };
    let mut file = members.map(|member| compress(Codec::Bzip2, &member)).concat();
    let is_damaged = damage(&mut file, &harm);
    match read_in_splits(&reader, &file, Some(Codec::Bzip2), 8 + u64::from(split_size)) {
        Ok(found) => assert_eq!(values(found), values(expected)),
        Err(error) => assert!(is_damaged, "{error}"),
    }
});
