//! Whether spills are quicker compressed. That depends on the disk and on the records, so both are measured.

use std::time::{Duration, Instant};

use super::buffer::SortBuffer;

const SAMPLE: usize = 16 << 10;
/// Unpacking adds about this much to the time of packing.
const WITH_UNPACKING: f64 = 1.4;

/// Recent writes, of which the older count ever less.
#[derive(Clone, Copy, Default)]
pub struct SpillCosts {
    bytes: f64,
    seconds: f64,
}

impl SpillCosts {
    pub fn add_write(&mut self, bytes: u64, took: Duration) {
        self.bytes = 0.9 * self.bytes + bytes as f64;
        self.seconds = 0.9 * self.seconds + took.as_secs_f64();
    }

    /// For a buffer that has been sorted.
    pub fn packing_pays(self, buffer: &SortBuffer) -> bool {
        let mut sample = Vec::with_capacity(SAMPLE);
        let mut records = buffer.partitions().flat_map(|(_, records)| records);
        while let Some(record) = records.next().filter(|_| sample.len() < SAMPLE) {
            sample.extend(record.stored().iter().take(SAMPLE - sample.len()));
        }
        let mut packed = vec![1; lz4_flex::block::get_maximum_output_size(SAMPLE)];
        let began = Instant::now();
        let length = lz4_flex::block::compress_into(&sample, &mut packed).unwrap_or(SAMPLE);
        self.saves_more_than(sample.len().saturating_sub(length), began.elapsed())
    }

    fn saves_more_than(self, saved_bytes: usize, packing: Duration) -> bool {
        saved_bytes as f64 * self.seconds > WITH_UNPACKING * packing.as_secs_f64() * self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_is_chosen_once_writes_become_slow_and_only_if_it_saves_bytes() {
        let (mut costs, packing) = (SpillCosts::default(), Duration::from_micros(20));
        assert!(!costs.saves_more_than(10_000, packing));
        costs.add_write(10_000_000, Duration::from_millis(5));
        assert!(!costs.saves_more_than(10_000, packing));
        costs.add_write(10_000_000, Duration::from_millis(100));
        assert!(costs.saves_more_than(10_000, packing));
        assert!(!costs.saves_more_than(100, packing));
    }
}
