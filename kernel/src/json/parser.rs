//! A parser that proves JSON valid, and converts only the values that are asked for.
//!
//! Like Python's `json` it also takes `NaN`, `Infinity` and half of a surrogate pair. It stops at
//! a line's end, and refuses what is very deep or long, where Python's limits may apply.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use wide::u8x16;

use crate::columns::{Field, Number};
use crate::numbers;

// The kinds of value, as in `formats/json_kernel.py`. Each is a bit, so that they make sets.
pub const NULL: u8 = 1;
pub const BOOLEAN: u8 = 2;
pub const INTEGER: u8 = 4;
pub const FLOAT: u8 = 8;
pub const TEXT: u8 = 16;
pub const LIST: u8 = 32;
pub const OBJECT: u8 = 64;

const DEEPEST: usize = 100;
const MOST_DIGITS: usize = 600;

/// It is known to be valid. `NaN` is a null.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub kind: u8,
    pub is_escaped: bool,
    data: &'a [u8],
    start: u32,
    end: u32,
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn written(self) -> Field<'a> {
        Field::new(self.data, self.start as usize, self.end as usize)
    }

    #[inline(always)]
    pub fn between_quotes(self) -> Field<'a> {
        Field::new(self.data, self.start as usize + 1, self.end as usize - 1)
    }

    /// Half of a surrogate pair becomes U+FFFD.
    #[inline(always)]
    pub fn text(self) -> Cow<'a, [u8]> {
        let written = self.between_quotes().bytes();
        if self.is_escaped { unescaped(written).into() } else { written.into() }
    }

    #[inline]
    pub fn integer(self) -> Option<i64> {
        match numbers::parse(self.written()) {
            Some(Number::Integer(integer)) => Some(integer),
            _ => str::from_utf8(self.written().bytes()).ok()?.parse().ok(),
        }
    }

    pub fn float(self) -> Option<f64> {
        fast_float2::parse(self.written().bytes()).ok()
    }

    /// To read it again, in more detail.
    pub fn parser(self) -> Parser<'a> {
        Parser { data: self.data, at: self.start as usize, ..Default::default() }
    }
}

#[derive(Default)]
pub struct Parser<'a> {
    data: &'a [u8],
    at: usize,
    depth: usize,
    /// A bit for each of the 64 bytes before `searched_to`, set if plain text would end at it.
    marks: u64,
    searched_to: usize,
    /// How often it has met something that the standard lacks.
    extensions: usize,
    /// Of the keys in the objects that are open.
    hashes: Vec<u64>,
}

impl<'a> Parser<'a> {
    /// `read` must read one value. `None` unless that fills the range, and is standard JSON.
    #[inline]
    pub fn whole(
        data: &'a [u8],
        range: Range<usize>,
        read: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let mut parser = Self { data, at: range.start, ..Default::default() };
        read(&mut parser)?;
        (parser.at == range.end && parser.extensions == 0).then_some(())
    }

    /// The next byte after any spaces.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                b' ' | b'\t' => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    pub fn value(&mut self) -> Option<Value<'a>> {
        let (first, start) = (self.peek(), self.at);
        let kind = match first {
            b'"' => return self.text(),
            b'0'..=b'9' => self.number()?,
            _ => self.other(first)?,
        };
        Some(self.since(start, kind))
    }

    /// Reads the object that `peek` has found. `each` gets a key, and must read its value.
    #[inline(always)]
    pub fn members(
        &mut self,
        mut each: impl FnMut(&mut Self, Value<'a>) -> Option<()>,
    ) -> Option<Value<'a>> {
        self.several(
            OBJECT,
            b'}',
            #[inline(always)]
            |parser| {
                let extensions = parser.extensions;
                (parser.peek() == b'"').then_some(())?;
                let key = parser.text()?;
                // Keys that differ in half of a surrogate pair would come out equal.
                (parser.peek() == b':' && parser.extensions == extensions).then_some(())?;
                parser.at += 1;
                each(parser, key)
            },
        )
    }

    /// The same, but `None` if a key may have come twice.
    #[inline(always)]
    pub fn distinct_members(
        &mut self,
        mut each: impl FnMut(&mut Self, &[u8]) -> Option<()>,
    ) -> Option<Value<'a>> {
        let outer = self.hashes.len();
        let object = self.members(
            #[inline(always)]
            |parser, key| {
                let key = key.text();
                parser.hashes.push(FixedState::default().hash_one(&*key));
                each(parser, &key)
            },
        );
        let own = &mut self.hashes[outer..];
        own.sort_unstable();
        let are_distinct = own.is_sorted_by(|first, second| first < second);
        self.hashes.truncate(outer);
        object.filter(|_| are_distinct)
    }

    /// Reads the list that `peek` has found. `each` must read one element.
    #[inline(always)]
    pub fn elements(&mut self, each: impl FnMut(&mut Self) -> Option<()>) -> Option<Value<'a>> {
        self.several(LIST, b']', each)
    }

    #[inline(always)]
    fn several(
        &mut self,
        kind: u8,
        closing: u8,
        mut each: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<Value<'a>> {
        let start = self.at;
        (self.at, self.depth) = (start + 1, self.depth + 1);
        (self.depth <= DEEPEST).then_some(())?;
        if self.peek() != closing {
            loop {
                each(self)?;
                match self.peek() {
                    b',' => self.at += 1,
                    byte if byte == closing => break,
                    _ => return None,
                }
            }
        }
        (self.at, self.depth) = (self.at + 1, self.depth - 1);
        Some(self.since(start, kind))
    }

    fn other(&mut self, first: u8) -> Option<u8> {
        match first {
            b'{' => self
                .members(
                    #[inline(always)]
                    |parser, _| parser.value().map(drop),
                )
                .map(|_| OBJECT),
            b'[' => self.elements(|parser| parser.value().map(drop)).map(|_| LIST),
            b'n' => self.take(b"null").then_some(NULL),
            b't' => self.take(b"true").then_some(BOOLEAN),
            b'f' => self.take(b"false").then_some(BOOLEAN),
            _ if self.take(b"-") && self.byte() != b'I' => self.number(),
            _ => {
                self.extensions += 1;
                self.take(b"Infinity")
                    .then_some(FLOAT)
                    .or_else(|| self.take(b"NaN").then_some(NULL))
            }
        }
    }

    /// After its sign.
    #[inline(always)]
    fn number(&mut self) -> Option<u8> {
        let (first, digits) = (self.byte(), self.digits()?);
        (digits <= MOST_DIGITS && (first != b'0' || digits == 1)).then_some(())?;
        let whole = self.at;
        if self.take(b".") {
            self.digits()?;
        }
        if matches!(self.byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits().filter(|&digits| digits <= 4)?;
        }
        Some(if self.at == whole { INTEGER } else { FLOAT })
    }

    /// How many it has passed, if any.
    #[inline(always)]
    fn digits(&mut self) -> Option<usize> {
        let start = self.at;
        loop {
            let digits = is_at_most(u8x16::from_array(self.ahead()) - u8x16::splat(b'0'), 9);
            let count = digits.to_bitmask().trailing_ones() as usize;
            self.at += count;
            if count < 16 {
                return (self.at > start).then(|| self.at - start);
            }
        }
    }

    #[inline(always)]
    fn text(&mut self) -> Option<Value<'a>> {
        let (start, mut is_escaped) = (self.at, false);
        self.at += 1;
        loop {
            self.pass_plain_text();
            if self.take(b"\"") {
                return Some(Value { is_escaped, ..self.since(start, TEXT) });
            }
            let (character, length) = escape(&self.data[self.at..])?;
            self.extensions += usize::from(character.is_none());
            (self.at, is_escaped) = (self.at + length, true);
        }
    }

    /// Up to a quote, a backslash or a control character. One search serves many short texts.
    #[inline(always)]
    fn pass_plain_text(&mut self) {
        loop {
            if self.at < self.searched_to {
                match self.marks >> (self.at + 64 - self.searched_to) {
                    0 => self.at = self.searched_to,
                    ahead => return self.at += ahead.trailing_zeros() as usize,
                }
            }
            let quarters: [u8x16; 4] = wide::bytemuck::cast(self.ahead::<64>());
            self.searched_to = self.at + 64;
            self.marks = quarters.iter().rev().fold(0, |marks, &bytes| {
                let is = |byte| bytes.simd_eq(u8x16::splat(byte));
                let own = is(b'"') | is(b'\\') | is_at_most(bytes, 0x1f);
                marks << 16 | u64::from(own.to_bitmask())
            });
        }
    }

    #[inline(always)]
    fn take(&mut self, word: &[u8]) -> bool {
        let is_next = self.data[self.at..].starts_with(word);
        if is_next {
            self.at += word.len();
        }
        is_next
    }

    /// Line feeds stand for what lies past the end.
    #[inline(always)]
    fn ahead<const N: usize>(&self) -> [u8; N] {
        let rest = &self.data[self.at..];
        rest.first_chunk().copied().unwrap_or_else(|| padded(rest))
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        self.data.get(self.at).copied().unwrap_or(b'\n')
    }

    #[inline(always)]
    fn since(&self, start: usize, kind: u8) -> Value<'a> {
        Value { kind, is_escaped: false, data: self.data, start: start as u32, end: self.at as u32 }
    }
}

/// A pass over the lines of a chunk.
pub struct Lines<'a> {
    parser: Parser<'a>,
    pub count: usize,
    /// Those in which it found no record, with their numbers. They are blank, bad or unusual.
    pub odd: Vec<(usize, &'a [u8])>,
}

impl<'a> Lines<'a> {
    /// `None` unless it is UTF-8.
    pub fn of(data: &'a [u8]) -> Option<Self> {
        i32::try_from(data.len()).ok()?;
        simdutf8::basic::from_utf8(data).ok()?;
        Some(Self { parser: Parser { data, ..Default::default() }, count: 0, odd: vec![] })
    }

    pub fn records(&self) -> usize {
        self.count - self.odd.len()
    }

    pub fn size(&self) -> usize {
        self.parser.at
    }

    /// `None` once most lines are odd.
    pub fn has_more(&self) -> Option<bool> {
        (self.odd.len() < self.records() + 1000).then_some(self.size() < self.parser.data.len())
    }

    /// Of the last line.
    pub fn was_standard(&self) -> bool {
        self.parser.extensions == 0
    }

    /// Passes a line, whose object `read` must read. `None` if the line is odd.
    #[inline(always)]
    pub fn next<T>(&mut self, read: impl FnOnce(&mut Parser<'a>) -> Option<T>) -> Option<T> {
        let (number, start, parser) = (self.count, self.parser.at, &mut self.parser);
        (self.count, parser.depth, parser.extensions) = (number + 1, 0, 0);
        if parser.peek() == b'{'
            && let Some(record) = read(parser)
        {
            parser.peek();
            if parser.take(b"\n") || parser.take(b"\r\n") || parser.at == parser.data.len() {
                return Some(record);
            }
        }
        let rest = &parser.data[start..];
        let line = memchr::memchr(b'\n', rest).map_or(rest, |end| &rest[..=end]);
        (parser.at, parser.searched_to) = (start + line.len(), 0);
        self.odd.push((number, line));
        None
    }
}

#[inline(always)]
fn is_at_most(bytes: u8x16, most: u8) -> u8x16 {
    bytes.min(u8x16::splat(most)).simd_eq(bytes)
}

#[cold]
fn padded<const N: usize>(rest: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(b'\n'))
}

/// What the escape at the start stands for, and its length. Half of a surrogate pair is nothing.
fn escape(written: &[u8]) -> Option<(Option<char>, usize)> {
    let unit = |at: usize| {
        let digits = written.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
    };
    let character = match written.strip_prefix(b"\\")?.first()? {
        own @ (b'"' | b'\\' | b'/') => char::from(*own),
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let units = [unit(0)?].into_iter().chain(std::iter::once_with(|| unit(6)).flatten());
            let character = char::decode_utf16(units.map(|unit| unit as u16)).next()?.ok();
            return Some((character, 6 * character.map_or(1, char::len_utf16)));
        }
    };
    Some((Some(character), 2))
}

fn unescaped(mut written: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(written.len());
    while let Some(at) = memchr::memchr(b'\\', written) {
        let (character, length) = escape(&written[at..]).expect("the parser has passed it");
        let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
        text.extend_from_slice(&written[..at]);
        text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        written = &written[at + length..];
    }
    text.extend_from_slice(written);
    text
}
