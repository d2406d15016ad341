//! `-conf` files: any bytes give named properties or an error.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::job::parse_conf;

const SURROUNDINGS: [(&str, &str); 4] = [
    ("", ""),
    ("<configuration>", "</configuration>"),
    ("<configuration><property name='a' value='", "'/></configuration>"),
    ("<configuration><property><name>", "</name><value>1</value></property></configuration>"),
];

fuzz_target!(|bytes: &[u8]| {
    for (before, after) in SURROUNDINGS {
        let properties = parse_conf(&[before.as_bytes(), bytes, after.as_bytes()].concat()[..]);
        assert!(properties.iter().flatten().all(|property| !property.name.is_empty()));
    }
});
