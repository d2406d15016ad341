//! Combining only some of a key's values, as happens on a cluster when they lie in different spills.

use std::io;

use crate::engine::shuffle::SortBuffer;
use crate::format::record::RecordSink;

/// Sends the first value of each key that has several to `past`, and all other records to `combiner`.
pub fn divide(
    buffer: &SortBuffer,
    past: &mut dyn RecordSink,
    combiner: &mut dyn RecordSink,
) -> io::Result<()> {
    let mut records = buffer.partitions().flat_map(|(_, sorted)| sorted).peekable();
    let mut last_key = None;
    while let Some(record) = records.next() {
        let (key, value) = (record.key(), record.value());
        let has_more = record.count() > 1 || records.peek().is_some_and(|next| next.key() == key);
        let goes_past = last_key.replace(key) != Some(key) && has_more;
        if goes_past {
            past.record(key, value)?;
        }
        (u64::from(goes_past)..record.count()).try_for_each(|_| combiner.record(key, value))?;
    }
    Ok(())
}
