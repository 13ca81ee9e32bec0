//! The fold of a word count: the distinct tokens of some lines, and how often each comes.

use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};
use wide::u8x16;

use crate::columns::{Field, Texts};
use crate::lines::{self, Split, is_space};

const BLOCK: usize = 64;
/// The offsets that this many bytes give stay in the processor's first cache.
const WINDOW: usize = 256 * BLOCK;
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

/// Those of `line.split(separator)`, or without a `split`, of `line.split()`.
/// `None` also once tokens repeat too rarely for counting to pay.
pub fn count(data: &[u8], split: Option<Split>) -> Option<Tokens<'_>> {
    let mut tokens = Tokens {
        distinct: Texts::with_capacity(0),
        counts: vec![],
        numbers: Vec::with_capacity(data.len() / 4),
        lengths: vec![],
        vocabulary: Vocabulary::new(),
    };
    match split {
        Some(split) => split.each_window(data, |lines| {
            tokens.lengths.extend(lines.widths());
            tokens.extend(lines.field_count(), |number| lines.field(number))
        })?,
        None => tokens.add_words(lines::text(data)?)?,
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

    fn add_words(&mut self, text: &'a str) -> Option<()> {
        let (data, mut spaces) = (text.as_bytes(), Spaces { text, overhang: 0 });
        // Where words start and end, by turns.
        let mut edges = Vec::<u32>::new();
        let (mut is_in_a_word, mut in_line) = (0, 0);
        for window in (0..=data.len()).step_by(WINDOW) {
            for start in (window..=data.len().min(window + WINDOW - 1)).step_by(BLOCK) {
                let (found, line_feeds) = spaces.in_block(start);
                let turns = !found ^ (!found << 1 | is_in_a_word);
                is_in_a_word = !found >> 63;
                edges.extend(bits(turns).map(|bit| start as u32 + bit));
                let mut firsts = turns & !found;
                for bit in bits(line_feeds) {
                    let later = firsts & u64::MAX << bit;
                    self.lengths.push(in_line + (firsts ^ later).count_ones());
                    (firsts, in_line) = (later, 0);
                }
                in_line += firsts.count_ones();
            }
            let (words, _) = edges.as_chunks();
            let word = |[start, end]: [u32; 2]| Field::new(data, start as usize, end as usize);
            self.extend(words.len(), |at| word(words[at]))?;
            edges.drain(..edges.len() & !1);
        }
        self.lengths.extend(data.last().is_some_and(|&byte| byte != b'\n').then_some(in_line));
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

/// The search for white space. Each bit of a `u64` stands for one byte of a block.
struct Spaces<'a> {
    text: &'a str,
    /// The bytes of a space that started in the block before.
    overhang: u64,
}

impl Spaces<'_> {
    /// The bytes of all spaces, and of line feeds. Past the end, the text goes on with spaces.
    #[inline(always)]
    fn in_block(&mut self, start: usize) -> (u64, u64) {
        let rest = &self.text.as_bytes()[start..];
        let block = rest.first_chunk().copied().unwrap_or_else(|| {
            std::array::from_fn::<_, BLOCK, _>(|at| rest.get(at).copied().unwrap_or(b' '))
        });
        let quarters: [u8x16; 4] = wide::bytemuck::cast(block);
        let between = |least: u8, most: u8| {
            quarters.iter().rev().fold(0, |found, &quarter| {
                let above = quarter - u8x16::splat(least);
                let inside = above.min(u8x16::splat(most - least)).simd_eq(above);
                found << 16 | u64::from(inside.to_bitmask())
            })
        };
        let mut found = u128::from(between(b'\t', b'\r') | between(0x1c, b' ') | self.overhang);
        // Each space beyond ASCII starts with one of these.
        for bit in bits(between(0xc2, 0xc2) | between(0xe1, 0xe3)) {
            let character = self.text[start + bit as usize..].chars().next();
            if let Some(space) = character.filter(|&character| is_space(character)) {
                found |= ((1 << space.len_utf8()) - 1) << bit;
            }
        }
        self.overhang = (found >> BLOCK) as u64;
        (found as u64, between(b'\n', b'\n'))
    }
}

/// The positions of those that are set, from the lowest.
#[inline(always)]
fn bits(mut mask: u64) -> impl Iterator<Item = u32> {
    (0..mask.count_ones()).map(move |_| {
        let bit = mask.trailing_zeros();
        mask &= mask - 1;
        bit
    })
}
