//! The mapper of an index: cutting documents into words, and turning those into postings.

use arrow_buffer::OffsetBuffer;
use arrow_data::ArrayData;
use foldhash::{HashMap, HashSet};

use crate::columns::{Field, lists};
use crate::vocabulary::{RUN, Vocabulary};

// A bit for each of `CharacterClasses` in `search/words.py`.
const SYLLABLE: u8 = 1;
const AFTER_SYLLABLE: u8 = 2;
const LETTER: u8 = 4;
const AFTER_LETTER: u8 = 8;

pub fn characters_beyond_ascii(texts: &[&str]) -> String {
    let all = texts.iter().filter(|text| !text.is_ascii()).flat_map(|text| text.chars());
    all.filter(|character| !character.is_ascii()).collect::<HashSet<_>>().into_iter().collect()
}

pub struct Classes {
    ascii: [u8; 128],
    others: HashMap<char, u8>,
}

impl Classes {
    /// It takes the characters of each class that are beyond ASCII.
    pub fn new(members: &[String; 4]) -> Self {
        let mut others = HashMap::default();
        for (own, bit) in members.iter().zip([SYLLABLE, AFTER_SYLLABLE, LETTER, AFTER_LETTER]) {
            own.chars().for_each(|character| *others.entry(character).or_insert(0) |= bit);
        }
        let of = |byte: u8| if byte.is_ascii_alphanumeric() { LETTER | AFTER_LETTER } else { 0 };
        Self { ascii: std::array::from_fn(|byte| of(byte as u8)), others }
    }

    /// The classes of the character that starts here, and its bytes.
    #[inline(always)]
    fn at(&self, text: &str, at: usize) -> Option<(u8, usize)> {
        if let Some(&classes) = self.ascii.get(usize::from(*text.as_bytes().get(at)?)) {
            return Some((classes, 1));
        }
        let character = text[at..].chars().next()?;
        Some((self.others.get(&character).copied().unwrap_or(0), character.len_utf8()))
    }

    #[inline(always)]
    fn each_word<'a>(&self, text: &'a str, mut take: impl FnMut(Field<'a>)) {
        let mut at = 0;
        while let Some((classes, size)) = self.at(text, at) {
            let start = at;
            at += size;
            if classes & (SYLLABLE | LETTER) != 0 {
                let wanted = if classes & SYLLABLE != 0 { AFTER_SYLLABLE } else { AFTER_LETTER };
                while let Some((_, size)) = self.at(text, at).filter(|next| next.0 & wanted != 0) {
                    at += size;
                }
                take(Field::new(text.as_bytes(), start, at));
            }
        }
    }
}

pub struct Words {
    /// For each word of the documents, the place of its spelling among the distinct ones.
    numbers: Vec<u32>,
    /// The number of words in each document.
    pub lengths: Vec<u32>,
}

/// The distinct spellings, and the words.
pub fn cut(texts: &[&str], classes: &Classes) -> (ArrayData, Words) {
    let (mut vocabulary, mut run) = (Vocabulary::default(), Vec::with_capacity(RUN));
    let (mut numbers, mut lengths) = (vec![], Vec::with_capacity(texts.len()));
    for text in texts {
        let before = numbers.len() + run.len();
        classes.each_word(text, |word| {
            run.push(word);
            if run.len() == RUN {
                vocabulary.add(RUN, |at| run[at], &mut numbers);
                run.clear();
            }
        });
        lengths.push((numbers.len() + run.len() - before) as u32);
    }
    vocabulary.add(run.len(), |at| run[at], &mut numbers);
    (vocabulary.distinct.finish(), Words { numbers, lengths })
}

/// First how many a term has, and then where its next ones go.
#[derive(Clone, Copy, Default)]
struct Cursor {
    documents: u32,
    positions: u32,
    /// The last document that had the term, counted from 1.
    seen_in: u32,
}

impl Words {
    /// A counting sort by each spelling's rank. Gives lists of documents, counts and positions.
    pub fn invert(&self, ranks: &[u32], first: u32) -> [ArrayData; 3] {
        let terms = ranks.iter().max().map_or(0, |&last| last as usize + 1);
        let mut cursors = vec![Cursor::default(); terms];
        self.each(ranks, &mut cursors, |_, _, _| {});
        let offsets = |count: fn(&Cursor) -> u32| {
            OffsetBuffer::<i64>::from_lengths(cursors.iter().map(|own| count(own) as usize))
        };
        let (held, placed) = (offsets(|own| own.documents), offsets(|own| own.positions));
        for (term, cursor) in cursors.iter_mut().enumerate() {
            *cursor =
                Cursor { documents: held[term] as _, positions: placed[term] as _, seen_in: 0 };
        }
        let (mut documents, mut positions) =
            (vec![0; held[terms] as usize], vec![0; self.numbers.len()]);
        let mut counts = vec![0u32; documents.len()];
        self.each(ranks, &mut cursors, |cursor, row, position| {
            documents[cursor.documents as usize - 1] = first + row;
            counts[cursor.documents as usize - 1] += 1;
            positions[cursor.positions as usize - 1] = position;
        });
        [lists(held.clone(), documents), lists(held, counts), lists(placed, positions)]
    }

    /// Moves each word's cursor past it, and then visits it with its row and position.
    #[inline(always)]
    fn each(&self, ranks: &[u32], cursors: &mut [Cursor], mut visit: impl FnMut(Cursor, u32, u32)) {
        let mut numbers = self.numbers.iter();
        for (row, &length) in (0..).zip(&self.lengths) {
            for (position, &number) in (0..length).zip(&mut numbers) {
                let cursor = &mut cursors[ranks[number as usize] as usize];
                cursor.documents += u32::from(cursor.seen_in != row + 1);
                cursor.positions += 1;
                cursor.seen_in = row + 1;
                visit(*cursor, row, position);
            }
        }
    }
}
