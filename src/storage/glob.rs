//! Hadoop's path lists and globs, over any store.

use std::io;

/// Cuts a list of paths at the commas outside braces.
pub fn split_list(list: &[u8]) -> Vec<&[u8]> {
    todo!()
}

/// Whether `pattern` has wildcards or alternatives.
pub fn is_pattern(pattern: &[u8]) -> bool {
    todo!()
}

/// The paths that `pattern` may stand for, in name order. `list` gives the names in a folder (`b""` is the
/// current one), and none for a file or a missing path. Literal components are not looked up, so the caller
/// checks that each result exists.
pub fn expand(
    pattern: &[u8],
    list: &mut dyn FnMut(&[u8]) -> io::Result<Vec<Vec<u8>>>,
) -> io::Result<Vec<Vec<u8>>> {
    todo!()
}
