//! Merging sorted segments with a tree of losers and offset-value codes.
//!
//! A key is seen as columns of eight bytes. Its code says in which column it first differs from the key
//! that last beat it, and what it holds there. Most matches are then decided by comparing two numbers, however
//! long a prefix the keys share. The low bits hold the segment's number, so that ties go to the earlier one.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::Cursor;
use super::layout::{Record, common_prefix, leading_bytes};
use crate::error::Result;

/// From the top: the column, inverted (32 bits); its bytes (64); how many are real (8); the segment (24).
type Code = u128;

const SEGMENT_BITS: u32 = 24;
const SEGMENT: Code = (1 << SEGMENT_BITS) - 1;
const EXHAUSTED: Code = !SEGMENT;
/// A key equal to the one before it has a code of nothing but its segment.
const EQUAL: Code = 0;
const FIRST_COLUMN: u32 = u32::MAX - 1;

/// Sort keys from `from` up to, but not including, `to`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeyRange {
    pub from: Vec<u8>,
    pub to: Option<Vec<u8>>,
}

pub struct Merger {
    cursors: Vec<Cursor>,
    /// The loser at each inner node; node 0 is unused, and the leaves follow the last.
    losers: Vec<Code>,
    winner: Code,
    /// The sort key of the record that was last passed on, with room after it.
    previous: Vec<u8>,
    previous_length: usize,
    end: Option<Vec<u8>>,
}

#[inline(always)]
fn code(record: Record<'_>, column: usize) -> Code {
    let length = (record.header.lengths.order() - 8 * column).min(8);
    let bytes = leading_bytes(&record.body()[8 * column..], length);
    Code::from(FIRST_COLUMN - column as u32) << 96 | bytes >> 32 | (length as Code) << SEGMENT_BITS
}

/// The first column from `column` on in which a record differs from `other`, of `length` bytes, if any.
#[inline(always)]
fn first_difference(record: Record<'_>, other: &[u8], length: usize, column: usize) -> Option<usize> {
    let (own, from) = (record.header.lengths.order(), 8 * column);
    let shared = from + common_prefix(&record.body()[from..], &other[from..], own.min(length) - from);
    (shared < own.max(length)).then_some(shared / 8)
}

impl Merger {
    /// Merges the records of `cursors` whose keys are in `keys`.
    pub fn new(mut cursors: Vec<Cursor>, keys: &KeyRange) -> Result<Self> {
        let count = cursors.len();
        let mut winners = vec![EXHAUSTED; 2 * count.max(1)];
        for (index, cursor) in cursors.iter_mut().enumerate() {
            let mut first = EXHAUSTED;
            while first == EXHAUSTED && cursor.advance()? {
                if *cursor.record().order() >= *keys.from {
                    first = code(cursor.record(), 0);
                }
            }
            winners[count + index] = first | index as Code;
        }
        let mut losers = vec![EXHAUSTED; count];
        for node in (1..count).rev() {
            (winners[node], losers[node]) = play(&cursors, winners[2 * node], winners[2 * node + 1]);
        }
        Ok(Self {
            cursors,
            losers,
            winner: winners[1],
            previous: Vec::new(),
            previous_length: 0,
            end: keys.to.clone(),
        })
    }

    /// The next record, and whether its sort key equals that of the one before.
    #[inline(always)]
    pub fn peek(&self) -> Option<(Record<'_>, bool)> {
        if self.winner >= EXHAUSTED {
            return None;
        }
        let record = self.cursors[(self.winner & SEGMENT) as usize].record();
        self.end
            .as_ref()
            .is_none_or(|end| *record.order() < **end)
            .then_some((record, self.winner <= SEGMENT))
    }

    /// Drops the record that `peek` gave.
    #[inline(always)]
    pub fn pop(&mut self) -> Result<()> {
        let segment = (self.winner & SEGMENT) as usize;
        let cursor = &mut self.cursors[segment];
        if self.winner > SEGMENT {
            let (record, from) = (cursor.record(), 8 * (FIRST_COLUMN - (self.winner >> 96) as u32) as usize);
            self.previous_length = record.header.lengths.order();
            if self.previous.len() < self.previous_length + 32 {
                self.previous.resize(self.previous_length + 32, 0);
            }
            super::layout::copy_loosely(
                &record.body()[from..],
                &mut self.previous[from..],
                self.previous_length - from,
            );
        }
        let next = match cursor.advance()? {
            true => first_difference(cursor.record(), &self.previous, self.previous_length, 0)
                .map_or(EQUAL, |column| code(cursor.record(), column)),
            false => EXHAUSTED,
        };
        let mut winner = next | segment as Code;
        // An equal key from the same segment beats all that the last one beat.
        let mut node = if next == EQUAL { 0 } else { (self.cursors.len() + segment) / 2 };
        while node > 0 {
            (winner, self.losers[node]) = play(&self.cursors, winner, self.losers[node]);
            node /= 2;
        }
        self.winner = winner;
        Ok(())
    }
}

/// The winner and the loser of two codes that are relative to the same key. The loser's is then relative to the winner.
#[inline(always)]
fn play(cursors: &[Cursor], one: Code, other: Code) -> (Code, Code) {
    if (one ^ other) <= SEGMENT {
        return break_tie(cursors, one.min(other), one.max(other));
    }
    let low = select(one < other, one, other);
    (low, one ^ other ^ low)
}

/// Half by half, since the compiler turns a choice between two whole codes into a branch, which is a coin toss here.
#[inline(always)]
fn select(first: bool, one: Code, other: Code) -> Code {
    let half = |shift: u32| {
        Code::from(select_unpredictable(first, (one >> shift) as u64, (other >> shift) as u64)) << shift
    };
    half(64) | half(0)
}

#[inline(never)]
fn break_tie(cursors: &[Cursor], low: Code, high: Code) -> (Code, Code) {
    if low <= SEGMENT || low >= EXHAUSTED {
        return (low, high);
    }
    let (early, late) = (low & SEGMENT, high & SEGMENT);
    if ((low >> SEGMENT_BITS) as u8) < 8 {
        return (low, EQUAL | late);
    }
    let (first, second) = (cursors[early as usize].record(), cursors[late as usize].record());
    let column = (FIRST_COLUMN - (low >> 96) as u32) as usize + 1;
    match first_difference(first, second.body(), second.header.lengths.order(), column) {
        None => (low, EQUAL | late),
        Some(column) => {
            let (first, second) = (code(first, column), code(second, column));
            (select(first < second, low, high), select(first < second, second | late, first | early))
        }
    }
}
