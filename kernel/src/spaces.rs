//! Finds the words of lines, as `line.split()` does, 64 bytes at a time.
//!
//! Each bit of a `u64` stands for one byte of a block.

use wide::u8x16;

const BLOCK: usize = 64;
/// The offsets that this many bytes give stay in the processor's first cache.
const WINDOW: usize = 256 * BLOCK;

/// As for Python's `str.isspace`.
pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// The search through one chunk.
#[derive(Default)]
pub struct Spaces<'a> {
    text: &'a str,
    position: usize,
    /// The bytes of a space that started in the block before.
    overhang: u64,
    /// Of the byte before `position`, in the lowest bit.
    is_in_a_word: u64,
    words_in_line: u32,
}

impl<'a> Spaces<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn is_done(&self) -> bool {
        self.position > self.text.len()
    }

    /// Adds the offsets at which words start and end in the next window, by turns.
    /// Each line that ends there adds the number of its words to `lengths`.
    pub fn advance(&mut self, edges: &mut Vec<u32>, lengths: &mut Vec<u32>) {
        let end = (self.position + WINDOW).min(self.text.len() + 1);
        while self.position < end {
            let (spaces, line_feeds) = self.in_block();
            let turns = !spaces ^ (!spaces << 1 | self.is_in_a_word);
            self.is_in_a_word = !spaces >> 63;
            edges.extend(bits(turns).map(|bit| self.position as u32 + bit));
            let mut starts = turns & !spaces;
            for bit in bits(line_feeds) {
                let later = starts & u64::MAX << bit;
                lengths.push(self.words_in_line + (starts ^ later).count_ones());
                (starts, self.words_in_line) = (later, 0);
            }
            self.words_in_line += starts.count_ones();
            self.position += BLOCK;
        }
        if self.is_done() && self.text.ends_with(|last| last != '\n') {
            lengths.push(self.words_in_line);
        }
    }

    /// The bytes of all spaces, and of line feeds. Past the end, the text goes on with spaces.
    #[inline(always)]
    fn in_block(&mut self) -> (u64, u64) {
        let start = self.position;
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
