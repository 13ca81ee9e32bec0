//! The scan of CSV and TSV. It takes a chunk only if all of it is regular: UTF-8, with nothing after
//! a closing quote, and with no row that is blank, of another width, or made of the header's names.

mod headers;
mod rows;
pub(crate) mod separators;

use arrow_data::ArrayData;

use crate::columns::{Numbers, Texts, array};
use crate::fold::{Folded, Groups};
use crate::numbers;
use headers::{Header, Titles};
use rows::Rows;
use separators::Separators;

pub struct Syntax {
    delimiter: u8,
    quote: Option<u8>,
    width: usize,
    header: Option<Header>,
    titles: Titles,
    /// Among numbers, in any letter case.
    missing_words: Vec<String>,
}

/// Where the whole records at the start of a chunk lie. An open quote may leave one unfinished.
pub struct Records {
    /// Of each record, and then of what follows the last.
    pub starts: Vec<u32>,
    pub lines: usize,
}

/// The position of a field, and whether its column may be given as numbers.
pub type Wanted = (usize, bool);

enum Column {
    Texts(Texts),
    Numbers(Numbers),
}

impl Syntax {
    /// `header` has its names in lower case, and the position at which a repeat has one of them.
    /// No record starts like one of the `titles`.
    pub fn new(
        delimiter: u8,
        quote: Option<u8>,
        width: usize,
        header: Option<(Vec<String>, usize)>,
        titles: Vec<Vec<u8>>,
        missing_words: Vec<String>,
    ) -> Self {
        let header = header.map(|(names, position)| Header::new(names, position));
        Self { delimiter, quote, width, header, titles: Titles::new(titles), missing_words }
    }

    /// An empty field is null. A column is text unless all its fields are numbers or missing.
    pub fn scan(&self, data: &[u8], wanted: &[Wanted]) -> Option<(Records, Vec<ArrayData>)> {
        let (mut wanted, capacity) = (wanted.to_vec(), likely_rows(data));
        loop {
            let new = |&(_, as_numbers): &Wanted| match as_numbers {
                true => Column::Numbers(Numbers::with_capacity(capacity)),
                false => Column::Texts(Texts::with_capacity(capacity)),
            };
            let (mut columns, mut has_text) = (wanted.iter().map(new).collect::<Vec<_>>(), false);
            let records = self.each_window(data, |rows| {
                for (column, (position, as_numbers)) in columns.iter_mut().zip(&mut wanted) {
                    match column {
                        Column::Texts(texts) if !rows.has_doubled_quotes => {
                            texts.extend(rows.column(*position))
                        }
                        Column::Texts(texts) => {
                            rows.column(*position).for_each(|field| rows.push_text(field, texts))
                        }
                        Column::Numbers(numbers) if *as_numbers => {
                            *as_numbers = self.push_numbers(rows, *position, numbers).is_some();
                            has_text |= !*as_numbers;
                        }
                        Column::Numbers(_) => {}
                    }
                }
                // Going on finds all columns with late text, which then cost one more pass in all.
                (!has_text || rows.before > 0).then_some(())
            });
            if !has_text {
                let finish = |column| match column {
                    Column::Texts(texts) => texts.finish(),
                    Column::Numbers(numbers) => numbers.finish(),
                };
                return Some((records?, columns.into_iter().map(finish).collect()));
            }
        }
    }

    /// The text of further fields, in all of the records that a scan found or in some.
    pub fn fetch(
        &self,
        data: &[u8],
        records: &Records,
        rows: Option<&[u32]>,
        positions: &[usize],
    ) -> Option<Vec<ArrayData>> {
        if rows.is_some_and(<[_]>::is_empty) {
            return Some(positions.iter().map(|_| Texts::with_capacity(0).finish()).collect());
        }
        let some = rows.map(|rows| records.some_of(data, rows));
        let wanted: Vec<_> = positions.iter().map(|&position| (position, false)).collect();
        Some(self.scan(some.as_deref().unwrap_or(data), &wanted)?.1)
    }

    /// A row for each way in which the `keys` are written. Each of the `values` is a position, and
    /// whether its variance is needed. `None` also if one isn't a number, or keys rarely repeat.
    pub fn fold(
        &self,
        data: &[u8],
        keys: &[usize],
        values: &[(usize, bool)],
    ) -> Option<(Records, Folded)> {
        let capacity = likely_rows(data);
        let mut groups = Groups::new(keys.len(), capacity);
        let mut texts: Vec<_> = keys.iter().map(|_| Texts::with_capacity(0)).collect();
        let mut columns: Vec<_> = values.iter().map(|_| Numbers::with_capacity(capacity)).collect();
        let records = self.each_window(data, |rows| {
            let known = groups.first_rows.len();
            groups.extend(rows.len(), |part| rows.column(keys[part]))?;
            for &row in &groups.first_rows[known..] {
                for (column, &position) in texts.iter_mut().zip(keys) {
                    rows.push_text(rows.field(row as usize - rows.before, position), column);
                }
            }
            let mut each = columns.iter_mut().zip(values);
            each.try_for_each(|(column, &(position, _))| self.push_numbers(rows, position, column))
        })?;
        let totals = columns.into_iter().zip(values);
        let totals =
            totals.map(|(column, &(_, with_variance))| groups.totals(column, with_variance));
        let folded = Folded {
            totals: totals.collect::<Option<_>>()?,
            keys: texts.into_iter().map(Texts::finish).collect(),
            sizes: groups.sizes(),
            first_rows: array(groups.first_rows, None),
        };
        Some((records, folded))
    }

    fn push_numbers(&self, rows: &Rows, position: usize, column: &mut Numbers) -> Option<()> {
        for field in rows.column(position) {
            let is_it = |word: &String| field.bytes().eq_ignore_ascii_case(word.as_bytes());
            match numbers::parse(field) {
                Some(number) => column.push(number),
                None => self.missing_words.iter().any(is_it).then(|| column.push_null())?,
            }
        }
        Some(())
    }

    /// Proves the rows regular and hands them on, a few hundred at a time.
    fn each_window(
        &self,
        data: &[u8],
        mut take: impl FnMut(&Rows) -> Option<()>,
    ) -> Option<Records> {
        i32::try_from(data.len()).ok()?;
        simdutf8::basic::from_utf8(data).ok()?;
        let mut separators = Separators::new(data, self.delimiter, self.quote);
        let (mut fields, mut count) = (vec![0], 1);
        let mut starts = Vec::with_capacity(likely_rows(data));
        while !separators.is_done() {
            count = separators.advance(&mut fields, count);
            let whole = (count - 1) / self.width;
            if separators.is_irregular || separators.record_ends != starts.len() + whole {
                return None;
            }
            let rows = Rows {
                data,
                starts: &fields[..=whole * self.width],
                width: self.width,
                before: starts.len(),
                quote: self.quote.filter(|_| separators.has_quotes),
                has_doubled_quotes: separators.has_doubled_quotes,
                has_returns: separators.has_returns,
            };
            for row in 0..whole {
                starts.push(self.start_if_a_record(&rows, row)?);
            }
            take(&rows)?;
            fields.copy_within(whole * self.width..count, 0);
            count -= whole * self.width;
        }
        let size = data.len().min(fields[0] as usize);
        let rest = &data[size..];
        let lines_in_rest = memchr::memchr_iter(b'\n', rest).count()
            + usize::from(rest.last().is_some_and(|&byte| byte != b'\n'));
        starts.push(size as u32);
        (size > 0).then(|| Records { starts, lines: separators.line_ends - lines_in_rest })
    }

    /// There are as many line ends as rows. So if each row has one as its end, none is ragged.
    #[inline(always)]
    fn start_if_a_record(&self, rows: &Rows, row: usize) -> Option<u32> {
        let start = rows.starts[row * self.width];
        let end = rows.starts[(row + 1) * self.width] as usize - 1;
        let is_filler = |&byte: &u8| matches!(byte, b' ' | b'\t' | b'\r') || byte == self.delimiter;
        let is_record = rows.data.get(end).is_none_or(|&byte| byte == b'\n')
            && !rows.data[start as usize..end].iter().all(is_filler)
            && !self.titles.has_start_of(&rows.data[start as usize..])
            && !self.header.as_ref().is_some_and(|header| header.may_be_repeated_by(rows, row));
        is_record.then_some(start)
    }
}

impl Records {
    /// These records of the chunk, as a chunk of their own.
    fn some_of(&self, data: &[u8], rows: &[u32]) -> Vec<u8> {
        let mut some = vec![];
        for &row in rows {
            let (start, end) = (self.starts[row as usize], self.starts[row as usize + 1]);
            some.extend_from_slice(&data[start as usize..end as usize]);
            some.extend((!some.ends_with(b"\n")).then_some(b'\n'));
        }
        some
    }
}

/// A little more than the chunk's start suggests.
pub(crate) fn likely_rows(data: &[u8]) -> usize {
    let start = &data[..data.len().min(16 * 1024)];
    (memchr::memchr_iter(b'\n', start).count() + 1) * (data.len() / start.len().max(1) + 1) * 9 / 8
}
