//! The fold of a word count: the distinct tokens of some lines, and how often each comes.

use wide::u8x16;

use crate::columns::{Field, Texts};
use crate::fold::Dictionary;
use crate::lines::{self, Split, is_space};

const BLOCK: usize = 64;
/// The offsets that this many bytes give stay in the processor's first cache.
const WINDOW: usize = 256 * BLOCK;
/// So many tokens show whether they repeat.
const TOKENS_TO_JUDGE_BY: usize = 30_000;

pub struct Tokens {
    /// In the order in which they first come.
    pub distinct: Texts,
    pub counts: Vec<u32>,
    /// For each token of the lines, its place among the distinct ones.
    pub numbers: Vec<u32>,
    /// The number of tokens in each line.
    pub lengths: Vec<u32>,
    dictionary: Dictionary,
}

/// Those of `line.split(separator)`, or without a `split`, of `line.split()`.
/// `None` also once tokens repeat too rarely for counting to pay.
pub fn count(data: &[u8], split: Option<Split>) -> Option<Tokens> {
    let mut tokens = Tokens {
        distinct: Texts::with_capacity(0),
        counts: vec![],
        numbers: Vec::with_capacity(data.len() / 4),
        lengths: vec![],
        dictionary: Dictionary::default(),
    };
    match split {
        Some(split) => split.each_window(data, |lines| {
            tokens.lengths.extend(lines.widths());
            tokens.extend(lines.fields())
        })?,
        None => tokens.add_words(lines::text(data)?)?,
    }
    Some(tokens)
}

impl Tokens {
    #[inline]
    fn extend<'a>(&mut self, tokens: impl Iterator<Item = Field<'a>>) -> Option<()> {
        let first = self.numbers.len();
        for token in tokens {
            let number = self.dictionary.number_of(token);
            if number as usize == self.counts.len() {
                self.distinct.push(token);
                self.counts.push(0);
            }
            self.numbers.push(number);
        }
        self.numbers[first..].iter().for_each(|&number| self.counts[number as usize] += 1);
        let seen = self.numbers.len();
        (seen < TOKENS_TO_JUDGE_BY || 4 * self.counts.len() < 3 * seen).then_some(())
    }

    fn add_words(&mut self, text: &str) -> Option<()> {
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
            self.extend(words.iter().map(|&[a, b]| Field::new(data, a as usize, b as usize)))?;
            edges.drain(..edges.len() & !1);
        }
        self.lengths.extend(data.last().is_some_and(|&byte| byte != b'\n').then_some(in_line));
        Some(())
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
