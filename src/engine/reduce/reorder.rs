//! Giving a reducer each key's values in another order, as a cluster may.

use crate::engine::shuffle::Merger;
use crate::format::record::RecordSink;
use crate::job::ValueOrder;
use crate::messages::error::Result;

/// A larger group is reordered in pieces of this many bytes.
const WINDOW: usize = 4 << 20;

/// Passes on all the merged records, and returns how many there were.
pub fn feed(merger: &mut Merger, order: ValueOrder, reducer: &mut dyn RecordSink) -> Result<u64> {
    let mut random =
        fastrand::Rng::with_seed(if let ValueOrder::Shuffled { seed } = order { seed } else { 0 });
    let mut total = 0;
    while merger.peek().is_some() {
        // Records that tie may differ in their keys too.
        let (mut bytes, mut spans) = (Vec::new(), Vec::new());
        while let Some((record, ties)) = merger.peek()
            && (spans.is_empty() || (ties && bytes.len() + size_of_val(&spans[..]) < WINDOW))
        {
            let (start, (key, value)) = (bytes.len(), record.lengths());
            bytes.extend(record.key().iter().chain(record.value()));
            spans.extend((0..record.count()).map(|_| (start..start + key, start + key..start + key + value)));
            merger.pop()?;
        }
        let mut group: Vec<_> = spans.into_iter().map(|(key, value)| (&bytes[value], &bytes[key])).collect();
        match order {
            ValueOrder::Reversed => group.reverse(),
            ValueOrder::Ascending => group.sort_unstable(),
            ValueOrder::Descending => group.sort_unstable_by(|one, other| other.cmp(one)),
            ValueOrder::Shuffled { .. } => random.shuffle(&mut group),
        }
        group.iter().try_for_each(|(value, key)| reducer.record(key, value))?;
        total += group.len() as u64;
    }
    Ok(total)
}
