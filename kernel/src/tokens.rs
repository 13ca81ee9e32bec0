//! The fold of a word count: the distinct tokens of some lines, and how often each comes.

use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};

use crate::columns::{Field, Texts};
use crate::lines::{self, Split};
use crate::spaces::Spaces;

/// Tokens that are looked up together.
const RUN: usize = 4096;
/// So many tokens show whether they repeat.
const TOKENS_TO_JUDGE_BY: usize = 30_000;

pub struct Tokens<'a> {
    /// In the order in which they first come.
    pub distinct: Texts,
    pub counts: Vec<u32>,
    /// For each token of the lines, its place among the distinct ones.
    pub numbers: Vec<u32>,
    /// The number of tokens in each line.
    pub lengths: Vec<u32>,
    vocabulary: Vocabulary<'a>,
}

/// `None` also once tokens repeat too rarely for counting to pay.
pub fn count(data: &[u8], split: Split) -> Option<Tokens<'_>> {
    let mut tokens = Tokens {
        distinct: Texts::with_capacity(0),
        counts: vec![],
        numbers: Vec::with_capacity(data.len() / 4),
        lengths: vec![],
        vocabulary: Vocabulary::new(),
    };
    match split {
        Split::AtSpaces => tokens.add_words(lines::text(data)?)?,
        Split::At { .. } => split.each_window(data, |lines| {
            let count = lines.field_count();
            tokens.lengths.extend(lines.widths());
            let mut runs = (0..count).step_by(RUN);
            runs.try_for_each(|at| tokens.extend(RUN.min(count - at), |n| lines.field(at + n)))
        })?,
    }
    Some(tokens)
}

impl<'a> Tokens<'a> {
    #[inline(always)]
    fn extend(&mut self, count: usize, token: impl Fn(usize) -> Field<'a>) -> Option<()> {
        let first = self.numbers.len();
        self.vocabulary.look_up((0..count).map(&token), &mut self.numbers);
        for (at, number) in self.numbers[first..].iter_mut().enumerate() {
            if *number == UNKNOWN {
                *number = self.vocabulary.number_of(token(at));
                if *number as usize == self.counts.len() {
                    self.distinct.push(token(at));
                    self.counts.push(0);
                }
            }
        }
        self.numbers[first..].iter().for_each(|&number| self.counts[number as usize] += 1);
        let seen = self.numbers.len();
        (seen < TOKENS_TO_JUDGE_BY || 4 * self.counts.len() < 3 * seen).then_some(())
    }

    /// It doesn't wait for a line's end, so a long line needs no list of its words.
    fn add_words(&mut self, text: &'a str) -> Option<()> {
        let (mut spaces, mut edges) = (Spaces::new(text), vec![]);
        let word = |[start, end]: [u32; 2]| Field::new(text.as_bytes(), start as _, end as _);
        while !spaces.is_done() {
            spaces.advance(&mut edges, &mut self.lengths);
            let (words, _) = edges.as_chunks();
            self.extend(words.len(), |at| word(words[at]))?;
            edges.drain(..edges.len() & !1);
        }
        Some(())
    }
}

/// Stands for each token that is too long to be its own key.
const LONG: u128 = u128::MAX;
const NO_KEY: u128 = LONG - 1;
const UNKNOWN: u32 = u32::MAX;

/// Numbers tokens as `fold::Dictionary` does, but for more than the processor's caches hold.
///
/// Common tokens come early, so their keys lie together, and have the slot that is tried first.
struct Vocabulary<'a> {
    /// `NO_KEY`, and then that of each token.
    keys: Vec<u128>,
    /// Places in `keys`, with linear probing. Those that are free lead to `NO_KEY`.
    slots: Vec<u32>,
    long: HashMap<&'a [u8], u32>,
    hasher: RandomState,
    sought: Vec<u128>,
}

impl<'a> Vocabulary<'a> {
    fn new() -> Self {
        let (long, hasher, sought) = Default::default();
        Self { keys: vec![NO_KEY], slots: vec![0; 1024], long, hasher, sought }
    }

    /// Adds the number of each token that is in its first slot, and `UNKNOWN` for the others.
    /// Each pass is short and has no branch, so the processor waits for many loads at once.
    #[inline(always)]
    fn look_up(&mut self, tokens: impl Iterator<Item = Field<'a>>, numbers: &mut Vec<u32>) {
        let first = numbers.len();
        self.sought.clear();
        self.sought.extend(tokens.map(key_of));
        numbers.extend(self.sought.iter().map(|&key| self.first_slot(key) as u32));
        numbers[first..].iter_mut().for_each(|slot| *slot = self.slots[*slot as usize]);
        for (place, &key) in numbers[first..].iter_mut().zip(&self.sought) {
            let is_it = self.keys[*place as usize] == key;
            *place = std::hint::select_unpredictable(is_it, place.wrapping_sub(1), UNKNOWN);
        }
    }

    fn number_of(&mut self, token: Field<'a>) -> u32 {
        let (key, next) = (key_of(token), self.keys.len() as u32 - 1);
        if key == LONG {
            let number = *self.long.entry(token.bytes()).or_insert(next);
            self.keys.extend((number == next).then_some(NO_KEY));
            return number;
        }
        if 3 * self.keys.len() > self.slots.len() {
            self.grow();
        }
        let mut slot = self.first_slot(key);
        while self.slots[slot] != 0 {
            if self.keys[self.slots[slot] as usize] == key {
                return self.slots[slot] - 1;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        self.slots[slot] = next + 1;
        self.keys.push(key);
        next
    }

    #[cold]
    fn grow(&mut self) {
        self.slots = vec![0; (4 * self.keys.len()).next_power_of_two()];
        for (place, &key) in (0..).zip(&self.keys).filter(|&(_, &key)| key != NO_KEY) {
            let mut slot = self.first_slot(key);
            while self.slots[slot] != 0 {
                slot = (slot + 1) & (self.slots.len() - 1);
            }
            self.slots[slot] = place;
        }
    }

    #[inline(always)]
    fn first_slot(&self, key: u128) -> usize {
        self.hasher.hash_one(key) as usize & (self.slots.len() - 1)
    }
}

#[inline(always)]
fn key_of(token: Field) -> u128 {
    match token.bytes().len() {
        length @ ..16 => token.packed() | (length as u128) << 120,
        _ => LONG,
    }
}
