//! Combining only some of a key's values, as happens on a cluster when they lie in different spills.

use std::io;

use crate::engine::shuffle::SortBuffer;
use crate::format::record::RecordSink;
use crate::job::GroupEnd;

/// Sends the value at one `end` of each key that has several to `past`, and all other records to `combiner`.
pub fn divide(
    buffer: &SortBuffer,
    end: GroupEnd,
    past: &mut dyn RecordSink,
    combiner: &mut dyn RecordSink,
) -> io::Result<()> {
    let mut records = buffer.partitions().flat_map(|(_, sorted)| sorted).peekable();
    let mut last_key = None;
    while let Some(record) = records.next() {
        let (key, value) = (record.key(), record.value());
        let is_first = last_key.replace(key) != Some(key);
        let is_last = records.peek().is_none_or(|next| next.key() != key);
        let is_alone = is_first && is_last && record.count() == 1;
        let goes_past = !is_alone && if end == GroupEnd::First { is_first } else { is_last };
        if goes_past {
            past.record(key, value)?;
        }
        (u64::from(goes_past)..record.count()).try_for_each(|_| combiner.record(key, value))?;
    }
    Ok(())
}
