//! Path lists and globs: any pattern expands or is refused, and an escaped name matches itself.
#![no_main]

use libfuzzer_sys::fuzz_target;
use streamrun::internals::storage::glob::{self, NamePattern};

fuzz_target!(|pattern: &[u8]| {
    assert_eq!(glob::split_list(pattern).join(&b','), pattern);
    let names = [b"a".to_vec(), b"b\xff".to_vec()];
    let _ =
        glob::expand(pattern, &mut |folder| Ok(if folder.len() < 4 { names.to_vec() } else { Vec::new() }));

    let escaped = glob::escape(pattern);
    assert!(!glob::is_pattern(&escaped));
    assert_eq!(glob::split_list(&escaped).len(), 1);
    if !pattern.contains(&b'/') {
        assert!(NamePattern::new(&escaped).unwrap().matches(pattern));
    }
});
