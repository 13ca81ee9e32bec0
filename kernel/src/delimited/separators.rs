//! Finds the delimiters and line feeds that lie outside quotes, 64 bytes at a time.
//!
//! Each bit of a `u64` stands for one byte of a block, as in simdjson.

const BLOCK: usize = 64;
/// The offsets that this many bytes give stay in the processor's first cache.
const WINDOW: usize = 256 * BLOCK;
/// Offsets are written in runs of this length, since a loop of unknown length costs more.
const RUN: usize = 16;

type Block = [u8; BLOCK];

/// The search through one chunk, which is taken to end with a line feed.
pub struct Separators<'a> {
    data: &'a [u8],
    delimiter: u8,
    quote: Option<u8>,
    position: usize,
    /// All ones if `position` lies inside quotes.
    inside: u64,
    /// Of the byte before `position`, in the lowest bit.
    may_open: u64,
    has_closed: u64,
    has_returned: u64,
    /// Text after a closing quote, or a carriage return without a line feed.
    pub is_irregular: bool,
    pub has_quotes: bool,
    pub has_doubled_quotes: bool,
    pub has_returns: bool,
    pub record_ends: usize,
    pub line_ends: usize,
}

impl<'a> Separators<'a> {
    pub fn new(data: &'a [u8], delimiter: u8, quote: Option<u8>) -> Self {
        Self {
            data,
            delimiter,
            quote,
            position: 0,
            inside: 0,
            may_open: 1,
            has_closed: 0,
            has_returned: 0,
            is_irregular: false,
            has_quotes: false,
            has_doubled_quotes: false,
            has_returns: false,
            record_ends: 0,
            line_ends: 0,
        }
    }

    pub fn is_done(&self) -> bool {
        self.position > self.data.len()
    }

    /// Writes, from `starts[count]` on, the offset after each separator of the next window.
    /// Returns the new count.
    pub fn advance(&mut self, starts: &mut Vec<u32>, count: usize) -> usize {
        if starts.len() < count + WINDOW + RUN {
            starts.resize(count + WINDOW + RUN, 0);
        }
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") {
            // SAFETY: this processor has the instructions. All that have AVX2 have POPCNT.
            return unsafe { self.advance_with_avx2(starts, count) };
        }
        self.advance_with(portable_matches, starts, count)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,popcnt")]
    fn advance_with_avx2(&mut self, starts: &mut [u32], count: usize) -> usize {
        use std::arch::x86_64::*;

        let matches = |block: &Block, byte: u8| {
            let [low, high]: [__m256i; 2] = wide::bytemuck::cast(*block);
            let sought = _mm256_set1_epi8(byte as i8);
            let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(low, sought)) as u32;
            let high = _mm256_movemask_epi8(_mm256_cmpeq_epi8(high, sought)) as u32;
            u64::from(low) | u64::from(high) << 32
        };
        self.advance_with(matches, starts, count)
    }

    #[inline(always)]
    fn advance_with(
        &mut self,
        matches: impl Fn(&Block, u8) -> u64 + Copy,
        starts: &mut [u32],
        mut count: usize,
    ) -> usize {
        let rest = &self.data[self.position..];
        let (blocks, tail) = rest[..rest.len().min(WINDOW)].as_chunks::<BLOCK>();
        for block in blocks {
            let found = self.in_block(block, u64::MAX, matches);
            count = self.write(found, starts, count);
        }
        if rest.len() < WINDOW {
            let mut block = [b'\n'; BLOCK];
            block[..tail.len()].copy_from_slice(tail);
            let length = tail.len() + usize::from(!self.data.ends_with(b"\n"));
            let found = self.in_block(&block, ((1u128 << length) - 1) as u64, matches);
            count = self.write(found, starts, count);
        }
        count
    }

    /// Only the bytes that `real` marks count. The others are line feeds.
    #[inline(always)]
    fn in_block(&mut self, block: &Block, real: u64, matches: impl Fn(&Block, u8) -> u64) -> u64 {
        let line_feeds = matches(block, b'\n') & real;
        let returns = matches(block, b'\r');
        let mut quotes = self.quote.map_or(0, |quote| matches(block, quote));
        let mut separators = matches(block, self.delimiter) | line_feeds;
        let mut may_open = separators;
        if quotes | self.inside | self.has_closed != 0 {
            let mut inside = running_parity(quotes) ^ self.inside;
            if quotes & inside & !((separators | quotes) << 1 | self.may_open) != 0 {
                quotes = self.without_stray_quotes(quotes, separators);
                inside = running_parity(quotes) ^ self.inside;
            }
            let (opening, closing) = (quotes & inside, quotes & !inside);
            separators &= !inside;
            may_open = separators | closing;
            let after_closing = closing << 1 | self.has_closed;
            self.is_irregular |= after_closing & !(separators | returns | opening) != 0;
            self.has_quotes = true;
            self.has_doubled_quotes |= after_closing & opening != 0;
            (self.inside, self.has_closed) = ((inside >> 63).wrapping_neg(), closing >> 63);
        }
        if returns | self.has_returned != 0 {
            self.is_irregular |= (returns << 1 | self.has_returned) & !line_feeds != 0;
            (self.has_returns, self.has_returned) = (true, returns >> 63);
        }
        self.may_open = may_open >> 63;
        self.line_ends += line_feeds.count_ones() as usize;
        self.record_ends += (line_feeds & separators).count_ones() as usize;
        separators
    }

    /// A quote inside an unquoted field, as in `5" disk`, is only a character.
    #[cold]
    fn without_stray_quotes(&self, mut quotes: u64, separators: u64) -> u64 {
        let (mut kept, mut is_inside) = (0, self.inside != 0);
        while quotes != 0 {
            let quote = quotes & quotes.wrapping_neg();
            if is_inside || quote & ((separators | kept) << 1 | self.may_open) != 0 {
                (kept, is_inside) = (kept | quote, !is_inside);
            }
            quotes ^= quote;
        }
        kept
    }

    #[inline(always)]
    fn write(&mut self, mut found: u64, starts: &mut [u32], count: usize) -> usize {
        let (number, after) = (found.count_ones() as usize, self.position as u32 + 1);
        for run in starts[count..count + number.next_multiple_of(RUN)].chunks_exact_mut(RUN) {
            for start in run {
                *start = after + found.trailing_zeros();
                found &= found.wrapping_sub(1);
            }
        }
        self.position += BLOCK;
        count + number
    }
}

/// SSE2 or NEON, which every processor of its family has.
#[inline(always)]
fn portable_matches(block: &Block, byte: u8) -> u64 {
    let quarters: [wide::u8x16; 4] = wide::bytemuck::cast(*block);
    quarters.iter().rev().fold(0, |found, quarter| {
        found << 16 | u64::from(quarter.simd_eq(wide::u8x16::splat(byte)).to_bitmask())
    })
}

/// Each bit tells whether an odd number of bits are set up to it.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_portable_path_finds_what_this_processors_does() {
        let data = "1,\"a,\"\"b\"\"\r\nc\",é\r\n".repeat(700);
        let new = || Separators::new(data.as_bytes(), b',', Some(b'"'));
        let (mut own, mut portable) = (vec![], vec![0; WINDOW + RUN]);
        let count = new().advance(&mut own, 0);
        assert_eq!(count, 3 * 700);
        assert_eq!(new().advance_with(portable_matches, &mut portable, 0), count);
        assert_eq!(own[..count], portable[..count]);
    }
}
