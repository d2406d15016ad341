//! Counts of distinct values, with no allocation for each.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;

use super::reduce::Total;

#[derive(Default)]
pub struct Tally {
    bytes: Vec<u8>,
    items: Vec<(Range<usize>, Total)>,
    /// From an item's hash, or the next free number after it, to its place in `items`.
    places: HashMap<u64, usize>,
}

impl Tally {
    /// The count of `item`, which starts at zero.
    pub fn entry(&mut self, item: &[u8]) -> &mut Total {
        let mut hash = self.places.hasher().hash_one(item);
        let place = loop {
            let place = *self.places.entry(hash).or_insert(self.items.len());
            match self.items.get(place) {
                Some((span, _)) if self.bytes[span.clone()] != *item => hash = hash.wrapping_add(1),
                Some(_) => break place,
                None => {
                    self.items.push((self.bytes.len()..self.bytes.len() + item.len(), Total::ZERO));
                    self.bytes.extend_from_slice(item);
                    break place;
                }
            }
        };
        &mut self.items[place].1
    }

    /// In the order of first appearance.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], Total)> {
        self.items.iter().map(|(span, count)| (&self.bytes[span.clone()], *count))
    }

    pub fn clear(&mut self) {
        // Clearing takes time by capacity, so one huge group must not slow all that follow.
        self.places.clear();
        self.places.shrink_to(self.items.len().max(256));
        self.items.clear();
        self.bytes.clear();
    }
}
