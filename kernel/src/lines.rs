//! The scan of lines of UTF-8, which gives the fields of `line.split(separator)` or `line.split()`.

use arrow_array::BooleanArray;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_data::ArrayData;

use crate::columns::{Field, Number, Numbers, Texts, Values};
use crate::delimited::{likely_rows, separators::Separators};
use crate::numbers;
use crate::spaces::{Spaces, is_space};

/// So many bytes stay in the processor's first cache for a second pass.
const CACHED: usize = 16 * 1024;

/// How lines are cut.
#[derive(Clone, Copy)]
pub enum Split {
    AtSpaces,
    /// The scan declines a carriage return that isn't part of a line's end. If the job strips each
    /// line first, it also declines a chunk in which that would matter.
    At {
        separator: u8,
        is_stripped: bool,
    },
}

/// What is wanted of each line. An index may count from the end, as in Python.
pub enum Part {
    Count,
    Has(isize),
    Equals(isize, String),
    Text(isize),
    Integer(isize),
    Float(isize),
}

enum Column {
    Truths(BooleanBufferBuilder),
    Texts(Texts),
    /// With the text of each that is null.
    Numbers(Numbers, Texts),
}

/// Some whole lines of a chunk.
pub struct Lines<'a, 'b> {
    data: &'a [u8],
    /// Of each field, and then of what follows the last.
    starts: &'b [u32],
    /// Then `starts` has each one's end too.
    are_words: bool,
    /// The number of each line's first field, and then of all fields.
    firsts: &'b [u32],
    has_returns: bool,
}

/// The number of lines, of which the last may lack its line feed, and whether there is a carriage
/// return. `None` unless they are UTF-8.
pub fn count(data: &[u8]) -> Option<(usize, bool)> {
    let (mut rest, mut lines, mut has_returns) = (data, 0, false);
    while !rest.is_empty() {
        let is_inside = |at: &usize| rest.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
        let size = (CACHED..CACHED + 4).find(|at| !is_inside(at))?.min(rest.len());
        let piece = text(rest.split_off(..size)?)?.as_bytes();
        lines += memchr::memchr_iter(b'\n', piece).count();
        has_returns = has_returns || memchr::memchr(b'\r', piece).is_some();
    }
    Some((lines + usize::from(data.last().is_some_and(|&byte| byte != b'\n')), has_returns))
}

/// `None` also if an offset wouldn't fit 31 bits.
pub fn text(data: &[u8]) -> Option<&str> {
    i32::try_from(data.len()).ok()?;
    simdutf8::basic::from_utf8(data).ok()
}

impl Split {
    /// A column for each part. A text or a number is null where a line is too short, and so is a
    /// number that isn't written as programs write them. Their fields follow as a further column.
    pub fn cut(self, data: &[u8], parts: &[Part]) -> Option<Vec<Vec<ArrayData>>> {
        let rows = likely_rows(data);
        let new = |part: &Part| match part {
            Part::Has(_) | Part::Equals(..) => Column::Truths(BooleanBufferBuilder::new(rows)),
            Part::Text(_) => Column::Texts(Texts::with_capacity(rows)),
            Part::Count | Part::Integer(_) => {
                Column::Numbers(Numbers::with_capacity(rows), Texts::with_capacity(0))
            }
            Part::Float(_) => {
                let values = Values::Floats(Vec::with_capacity(rows));
                Column::Numbers(
                    Numbers { values, ..Numbers::with_capacity(0) },
                    Texts::with_capacity(0),
                )
            }
        };
        let mut columns: Vec<_> = parts.iter().map(new).collect();
        self.each_window(data, |lines| {
            columns.iter_mut().zip(parts).for_each(|(column, part)| column.extend(lines, part));
            Some(())
        })?;
        let finish = |column| match column {
            Column::Truths(mut truths) => vec![BooleanArray::from(truths.finish()).into()],
            Column::Texts(texts) => vec![texts.finish()],
            Column::Numbers(numbers, others) => vec![numbers.finish(), others.finish()],
        };
        Some(columns.into_iter().map(finish).collect())
    }

    /// Hands the lines on, a few hundred at a time.
    pub fn each_window<'a>(
        self,
        data: &'a [u8],
        take: impl FnMut(&Lines<'a, '_>) -> Option<()>,
    ) -> Option<()> {
        i32::try_from(data.len()).ok().filter(|&size| size > 0)?;
        match self {
            Self::AtSpaces => at_spaces(text(data)?, take),
            Self::At { separator, is_stripped } => {
                at_separators(data, separator, is_stripped, take)
            }
        }
    }
}

fn at_spaces<'a>(text: &'a str, mut take: impl FnMut(&Lines<'a, '_>) -> Option<()>) -> Option<()> {
    let (data, mut spaces, mut edges) = (text.as_bytes(), Spaces::new(text), vec![]);
    while !spaces.is_done() {
        let mut firsts = vec![0];
        spaces.advance(&mut edges, &mut firsts);
        (1..firsts.len()).for_each(|line| firsts[line] += firsts[line - 1]);
        let lines =
            Lines { data, starts: &edges, firsts: &firsts, are_words: true, has_returns: false };
        take(&lines)?;
        edges.drain(..2 * lines.field_count());
    }
    Some(())
}

fn at_separators<'a>(
    data: &'a [u8],
    separator: u8,
    is_stripped: bool,
    mut take: impl FnMut(&Lines<'a, '_>) -> Option<()>,
) -> Option<()> {
    if !separator.is_ascii() || matches!(separator, b'\r' | b'\n') || data.ends_with(b"\r") {
        return None;
    }
    let mut separators = Separators::new(data, separator, None);
    let (mut starts, mut firsts, mut count, mut width) = (vec![0], vec![], 1, 1);
    let ends_a_line = |start: u32| data.get(start as usize - 1).is_none_or(|&end| end == b'\n');
    while !separators.is_done() {
        let (known, lines_before) = (count, separators.line_ends);
        count = separators.advance(&mut starts, count);
        let whole = separators.line_ends - lines_before;
        // As a rule, each line has as many fields as the one before it.
        firsts.clear();
        firsts.extend((0..=whole).map(|line| (line * width) as u32));
        if whole * width >= count || !firsts[1..].iter().all(|&n| ends_a_line(starts[n as usize])) {
            let mut line = 0;
            firsts.push(0);
            for (field, &start) in (known as u32..).zip(&starts[known..count]) {
                firsts[line + 1] = field; // it stays only after a line's end, which saves a branch
                line += usize::from(ends_a_line(start));
            }
            firsts.pop();
            width = (firsts[whole] - firsts[whole - 1]) as usize;
        }
        let has_returns = separators.has_returns;
        let lines = Lines { data, starts: &starts, firsts: &firsts, are_words: false, has_returns };
        let end = data.len().min(starts[lines.field_count()] as usize);
        let text = text(&data[end.min(starts[0] as usize)..end])?;
        if separators.is_irregular || is_stripped && lines.are_padded(text) {
            return None;
        }
        take(&lines)?;
        if let taken @ 1.. = firsts[whole] as usize {
            starts.copy_within(taken..count, 0);
            count -= taken;
        }
    }
    Some(())
}

impl<'a> Lines<'a, '_> {
    /// The number of fields in each.
    pub fn widths(&self) -> impl Iterator<Item = u32> {
        self.firsts.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// In all of them.
    pub fn field_count(&self) -> usize {
        self.firsts[self.firsts.len() - 1] as usize
    }

    #[inline(always)]
    fn column(&self, index: isize) -> impl Iterator<Item = Option<Field<'a>>> {
        (0..self.firsts.len() - 1).map(move |line| self.number(line, index).map(|n| self.field(n)))
    }

    #[inline(always)]
    fn truths(&self, index: isize, holds: impl Fn(usize) -> bool) -> BooleanBuffer {
        let (count, mut bits) = (self.firsts.len() - 1, vec![]);
        for first in (0..count).step_by(64) {
            let mut word = 0;
            for line in first..count.min(first + 64) {
                word |= u64::from(self.number(line, index).is_some_and(&holds)) << (line - first);
            }
            bits.push(word.to_le());
        }
        BooleanBuffer::new(bits.into(), 0, count)
    }

    #[inline(always)]
    fn number(&self, line: usize, index: isize) -> Option<usize> {
        let (first, end) = (self.firsts[line] as usize, self.firsts[line + 1] as usize);
        let number = if index < 0 { end } else { first }.wrapping_add_signed(index);
        (first..end).contains(&number).then_some(number)
    }

    /// They are numbered through all the lines.
    #[inline(always)]
    pub fn field(&self, number: usize) -> Field<'a> {
        let (start, end) = match self.are_words {
            true => (self.starts[2 * number] as usize, self.starts[2 * number + 1] as usize),
            false => self.span(number, number + 1),
        };
        Field::new(self.data, start, end)
    }

    /// The bytes of some fields, without the last one's separator.
    #[inline(always)]
    fn span(&self, first: usize, end: usize) -> (usize, usize) {
        let (start, end) = (self.starts[first] as usize, self.starts[end] as usize - 1);
        (start, end - usize::from(self.has_returns && self.data[start..end].ends_with(b"\r")))
    }

    /// `text` has just these lines.
    fn are_padded(&self, text: &str) -> bool {
        self.firsts.windows(2).any(|pair| {
            let (start, end) = self.span(pair[0] as usize, pair[1] as usize);
            let line = &text[start - self.starts[0] as usize..][..end - start];
            line.starts_with(is_space) || line.ends_with(is_space)
        })
    }
}

impl Column {
    fn extend(&mut self, lines: &Lines, part: &Part) {
        match (self, part) {
            (Self::Truths(truths), &Part::Has(index)) => {
                truths.append_buffer(&lines.truths(index, |_| true))
            }
            (Self::Truths(truths), Part::Equals(index, text)) => {
                let is_it = |number| lines.field(number).bytes() == text.as_bytes();
                truths.append_buffer(&lines.truths(*index, is_it))
            }
            (Self::Texts(texts), &Part::Text(index)) => {
                lines.column(index).for_each(|field| push(texts, field))
            }
            (Self::Numbers(column, others), &Part::Integer(index) | &Part::Float(index)) => {
                for field in lines.column(index) {
                    match (field.and_then(numbers::parse), part) {
                        (None, _) | (Some(Number::Float(_)), Part::Integer(_)) => {
                            column.push_null();
                            push(others, field);
                        }
                        (Some(number), _) => column.push(number),
                    }
                }
            }
            (Self::Numbers(column, _), Part::Count) => {
                lines.widths().for_each(|width| column.push(Number::Integer(width.into())))
            }
            _ => unreachable!("the column was made for its part"),
        }
    }
}

#[inline(always)]
fn push(texts: &mut Texts, field: Option<Field>) {
    match field {
        Some(field) => texts.push(field),
        None => texts.push_null(),
    }
}
