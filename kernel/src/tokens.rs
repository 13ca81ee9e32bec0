//! The fold of a word count: the distinct tokens of some lines, and how often each comes.

use crate::columns::Field;
use crate::lines::{self, Split};
use crate::spaces::Spaces;
use crate::vocabulary::{RUN, Vocabulary};

/// So many tokens show whether they repeat.
const TOKENS_TO_JUDGE_BY: usize = 30_000;

pub struct Tokens<'a> {
    pub vocabulary: Vocabulary<'a>,
    pub counts: Vec<u32>,
    /// For each token of the lines, its place among the distinct ones.
    pub numbers: Vec<u32>,
    /// The number of tokens in each line.
    pub lengths: Vec<u32>,
}

/// `None` also once tokens repeat too rarely for counting to pay.
pub fn count(data: &[u8], split: Split) -> Option<Tokens<'_>> {
    let mut tokens = Tokens {
        counts: vec![],
        numbers: Vec::with_capacity(data.len() / 4),
        lengths: vec![],
        vocabulary: Vocabulary::default(),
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
        self.vocabulary.add(count, token, &mut self.numbers);
        self.counts.resize(self.vocabulary.size(), 0);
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
