//! `rawbytes` and `typedbytes`: what is accepted can be printed, and is written back as it came.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::format::binary::Binary;
use streamrun::internals::format::kind::Schema;
use streamrun_fuzz::{Records, use_datum};

fuzz_target!(|bytes: &[u8]| {
    for protocol in [Binary::Raw, Binary::Typed] {
        let (kind, mut records, mut again) = (protocol.kind(), Records::new(), Vec::new());
        let Ok((used, count)) = protocol.decode(bytes, &mut records) else { continue };
        assert_eq!(count, records.len() as u64);
        for (key, value) in &records {
            use_datum(kind, key);
            use_datum(kind, value);
            protocol.encode(Schema { key: kind, value: kind }, key, value, &mut again).unwrap();
        }
        assert_eq!(again, bytes[..used]);
    }
});
