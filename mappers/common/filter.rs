//! The loop of a filter: copies the lines that pass a test.

use crate::format::lines::scan;

use super::failure::{Cause, Failure};
use super::input::Input;
use super::output::Output;

/// `keep` gets a line's key and value.
pub fn copy_if(
    input: Input,
    output: &mut Output,
    keep: impl Fn(&[u8], &[u8]) -> Result<bool, Cause>,
) -> Result<(), Failure> {
    input.for_each_block(|block| {
        let mut uncopied = 0;
        scan(block, b'\t', 1, |start, key_end, end| {
            let kept = keep(&block[start..key_end], &block[end.min(key_end + 1)..end]);
            if !kept.map_err(|cause| Failure::in_row(&block[start..end], cause))? {
                output.bytes(&block[uncopied..start])?;
                uncopied = end + 1;
            }
            Ok(())
        })?;
        output.bytes(&block[uncopied..])
    })
}

/// `text.starts_with(prefix)`, without its call to `memcmp` when the first bytes differ.
#[inline(always)]
pub fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    prefix.is_empty() || (text.first() == prefix.first() && text.starts_with(prefix))
}
