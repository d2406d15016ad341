//! Merging sorted segments with a tree of losers and offset-value codes.
//!
//! A key is seen as columns of seven bytes. Its code says in which column it first differs from the key
//! that last beat it, and what it holds there. Most matches are then decided by comparing two numbers, however
//! long a prefix the keys share. Of equal keys, the earlier segment's wins.

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::layout::{Record, common_prefix, copy_loosely, leading_bytes};
use crate::messages::error::Result;

/// From the top: the column, counted down (5 bits); its bytes (56); how many of them are real (3).
type Code = u64;

const WIDTH: usize = 7;
const COLUMN_SHIFT: u32 = 59;
/// Keys that agree up to this column all get one code, and are compared in full from there.
const LAST_COLUMN: usize = 29;
const EXHAUSTED: Code = Code::MAX;
/// For a key equal to the one before it.
const EQUAL: Code = 0;

/// Sort keys from `from` up to, but not including, `to`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeyInterval {
    pub from: Vec<u8>,
    pub to: Option<Vec<u8>>,
}

/// A segment's current record.
#[derive(Clone, Copy)]
struct Player {
    code: Code,
    segment: usize,
}

pub struct Merger {
    cursors: Vec<Cursor>,
    /// The loser at each inner node; node 0 is unused, and the leaves follow the last.
    losers: Vec<Player>,
    winner: Player,
    /// The sort key of the record that was last passed on, with room after it.
    previous: Vec<u8>,
    previous_length: usize,
    end: Option<Vec<u8>>,
}

/// The code of a key that shares `shared` bytes with the one before, and is not equal to it.
#[inline(always)]
fn code(record: Record<'_>, shared: usize) -> Code {
    let column = shared / WIDTH;
    if column >= LAST_COLUMN {
        return 1 << COLUMN_SHIFT | WIDTH as Code;
    }
    let length = (record.header.lengths.order() - WIDTH * column).min(WIDTH);
    let bytes = (leading_bytes(&record.body()[WIDTH * column..], length) >> 64) as Code;
    ((LAST_COLUMN + 1 - column) as Code) << COLUMN_SHIFT | bytes >> (64 - COLUMN_SHIFT) | length as Code
}

/// How many bytes a key with this code is known to share with the one before.
#[inline(always)]
fn known_prefix(code: Code) -> usize {
    WIDTH * (LAST_COLUMN + 1 - (code >> COLUMN_SHIFT) as usize)
}

/// How many bytes a record's key shares with `other`, of `length` bytes, unless they are equal. They share `from`.
#[inline(always)]
fn first_difference(record: Record<'_>, other: &[u8], length: usize, from: usize) -> Option<usize> {
    let own = record.header.lengths.order();
    let shared = from + common_prefix(&record.body()[from..], &other[from..], own.min(length) - from);
    (shared < own.max(length)).then_some(shared)
}

impl Merger {
    /// Merges the records of `cursors` whose keys are in `keys`.
    pub fn new(mut cursors: Vec<Cursor>, keys: &KeyInterval) -> Result<Self> {
        let count = cursors.len();
        let mut winners = vec![Player { code: EXHAUSTED, segment: 0 }; 2 * count.max(1)];
        for (segment, cursor) in cursors.iter_mut().enumerate() {
            while cursor.advance()? {
                if *cursor.record().order() >= *keys.from {
                    winners[count + segment] = Player { code: code(cursor.record(), 0), segment };
                    break;
                }
            }
        }
        let mut losers = winners[..count].to_vec();
        for node in (1..count).rev() {
            losers[node] = winners[2 * node + 1];
            winners[node] = play(&cursors, winners[2 * node], &mut losers[node]);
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
        if self.winner.code == EXHAUSTED {
            return None;
        }
        let record = self.cursors[self.winner.segment].record();
        self.end
            .as_ref()
            .is_none_or(|end| *record.order() < **end)
            .then_some((record, self.winner.code == EQUAL))
    }

    /// Leaves out the records from this sort key on.
    pub fn stop_at(&mut self, end: Vec<u8>) {
        self.end = Some(end);
    }

    /// Drops the record that `peek` gave.
    #[inline(always)]
    pub fn pop(&mut self) -> Result<()> {
        let mut winner = self.winner;
        let cursor = &mut self.cursors[winner.segment];
        if winner.code != EQUAL {
            let (record, from) = (cursor.record(), known_prefix(winner.code));
            self.previous_length = record.header.lengths.order();
            if self.previous.len() < self.previous_length + 32 {
                self.previous.resize(self.previous_length + 32, 0);
            }
            copy_loosely(&record.body()[from..], &mut self.previous[from..], self.previous_length - from);
        }
        winner.code = match cursor.advance()? {
            true => first_difference(cursor.record(), &self.previous, self.previous_length, 0)
                .map_or(EQUAL, |shared| code(cursor.record(), shared)),
            false => EXHAUSTED,
        };
        // An equal key from the same segment beats all that the last one beat.
        let mut node = if winner.code == EQUAL { 0 } else { (self.cursors.len() + winner.segment) / 2 };
        let (cursors, losers) = (&self.cursors[..], &mut self.losers[..]);
        while node > 0 {
            winner = play(cursors, winner, &mut losers[node]);
            node /= 2;
        }
        self.winner = winner;
        Ok(())
    }
}

/// Plays two keys whose codes are relative to the same key, and returns the winner. The loser takes the
/// holder's place, with a code that is relative to the winner.
#[inline(always)]
fn play(cursors: &[Cursor], challenger: Player, holder: &mut Player) -> Player {
    let held = *holder;
    let mut wins = challenger.code < held.code;
    let mut loser_code = challenger.code.max(held.code);
    if challenger.code == held.code {
        (wins, loser_code) = break_tie(cursors, held.code, challenger.segment, held.segment);
    }
    // A branch here would be a coin toss.
    let segment = select_unpredictable(wins, challenger.segment, held.segment);
    *holder = Player { code: loser_code, segment: challenger.segment ^ held.segment ^ segment };
    Player { code: select_unpredictable(wins, challenger.code, held.code), segment }
}

/// Whether the first of two segments with the same code wins, and the loser's new code.
#[inline(never)]
fn break_tie(cursors: &[Cursor], tied: Code, one: usize, other: usize) -> (bool, Code) {
    if tied == EXHAUSTED {
        return (one < other, EXHAUSTED);
    }
    if tied & 7 < WIDTH as Code {
        return (one < other, EQUAL);
    }
    let (first, second) = (cursors[one].record(), cursors[other].record());
    match first_difference(first, second.body(), second.header.lengths.order(), known_prefix(tied)) {
        None => (one < other, EQUAL),
        Some(shared) => {
            let wins = first.order().get(shared) < second.order().get(shared);
            (wins, code(select_unpredictable(wins, second, first), shared))
        }
    }
}
