//! Splitting a command: no word is empty, and nothing is lost but spaces and quotes.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use libfuzzer_sys::fuzz_target;
use streamrun::internals::job::CommandLine;

fuzz_target!(|bytes: &[u8]| {
    let Ok(command) = CommandLine::parse(OsStr::from_bytes(bytes)) else { return };
    assert!(command.words().all(|word| !word.is_empty()));
    assert!(!command.to_string().is_empty());
    let is_kept = |byte: &&u8| !b" '\"".contains(byte);
    assert!(
        command.words().flat_map(|word| word.as_bytes()).filter(is_kept).eq(bytes.iter().filter(is_kept))
    );
});
