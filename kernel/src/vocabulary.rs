//! Numbers for the distinct tokens of some text.

use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};

use crate::columns::{Field, Texts};

/// Tokens that are best looked up together.
pub const RUN: usize = 4096;
/// Stands for each token that is too long to be its own key.
const LONG: u128 = u128::MAX;
const NO_KEY: u128 = LONG - 1;
const UNKNOWN: u32 = u32::MAX;

/// Numbers tokens as `fold::Dictionary` does, but for more than the processor's caches hold.
///
/// Common tokens come early, so their keys lie together, and have the slot that is tried first.
pub struct Vocabulary<'a> {
    /// In the order in which they first come.
    pub distinct: Texts,
    /// `NO_KEY`, and then that of each token.
    keys: Vec<u128>,
    /// Places in `keys`, with linear probing. Those that are free lead to `NO_KEY`.
    slots: Vec<u32>,
    long: HashMap<&'a [u8], u32>,
    hasher: RandomState,
    sought: Vec<u128>,
}

impl Default for Vocabulary<'_> {
    fn default() -> Self {
        let (distinct, (long, hasher, sought)) = (Texts::with_capacity(0), Default::default());
        Self { distinct, keys: vec![NO_KEY], slots: vec![0; 1024], long, hasher, sought }
    }
}

impl<'a> Vocabulary<'a> {
    pub fn size(&self) -> usize {
        self.keys.len() - 1
    }

    /// Adds each token's place among the distinct ones to `numbers`.
    #[inline(always)]
    pub fn add(
        &mut self,
        count: usize,
        token: impl Fn(usize) -> Field<'a>,
        numbers: &mut Vec<u32>,
    ) {
        let first = numbers.len();
        self.look_up((0..count).map(&token), numbers);
        for (at, number) in numbers[first..].iter_mut().enumerate() {
            if *number == UNKNOWN {
                let known = self.size();
                *number = self.number_of(token(at));
                if self.size() > known {
                    self.distinct.push(token(at));
                }
            }
        }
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
    token.short_key().unwrap_or(LONG)
}
