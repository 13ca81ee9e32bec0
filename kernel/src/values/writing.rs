//! Values of any types as bytes, until all have been seen and their column's type can be chosen.

use arrow_data::ArrayData;

use super::typing;
use crate::columns::Field;
use crate::json::parser::{self, Parser};

// A text is its UTF-8 and `END`. Any other value starts with one of these, which UTF-8 never has.
pub(super) const NONE: u8 = 0xf8;
/// These three are followed by eight bytes.
pub const BOOLEAN: u8 = 0xf9;
pub const INTEGER: u8 = 0xfa;
pub const FLOAT: u8 = 0xfb;
/// These three are followed by a count and their items. A dict's item is a key and a value.
pub const TUPLE: u8 = 0xfc;
pub const LIST: u8 = 0xfd;
pub const DICT: u8 = 0xfe;
pub(super) const END: u8 = 0xff;
/// A count of so many or more follows in four bytes.
pub(super) const MANY: u8 = 0xff;

pub const DEEPEST: usize = 8;

/// Values that are written alike have equal bytes.
#[derive(Default)]
pub struct Rows {
    bytes: Vec<u8>,
    starts: Vec<u32>,
    /// Of the last whole row.
    end: usize,
}

impl Rows {
    #[inline]
    pub fn push_none(&mut self) {
        self.bytes.push(NONE);
    }

    #[inline]
    pub fn push_number(&mut self, kind: u8, bits: u64) {
        self.bytes.push(kind);
        self.bytes.extend_from_slice(&bits.to_le_bytes());
    }

    /// It must be UTF-8.
    #[inline]
    pub fn push_text(&mut self, text: &[u8]) {
        self.bytes.extend_from_slice(text);
        self.bytes.push(END);
    }

    #[inline]
    pub fn push_container(&mut self, kind: u8, count: usize) {
        self.bytes.extend([kind, count.min(MANY.into()) as u8]);
        if count >= MANY.into() {
            self.bytes.extend_from_slice(&(count as u32).to_le_bytes());
        }
    }

    /// The parser's next value, as `json.loads` gives it. The parser must meet no extension.
    pub fn push_json(&mut self, parser: &mut Parser, depth: usize) -> Option<()> {
        let first = parser.peek();
        if first != b'[' && first != b'{' {
            let value = parser.value()?;
            match value.kind {
                parser::TEXT => self.push_text(&value.text()),
                parser::INTEGER => self.push_number(INTEGER, value.integer()? as u64),
                parser::FLOAT => {
                    self.push_number(FLOAT, value.float().filter(|it| it.is_finite())?.to_bits())
                }
                parser::BOOLEAN => self.push_number(BOOLEAN, (first == b't').into()),
                _ => self.push_none(),
            }
            return Some(());
        }
        (depth < DEEPEST).then_some(())?;
        self.push_container(if first == b'[' { LIST } else { DICT }, 0);
        let (place, mut count) = (self.bytes.len() - 1, 0);
        if first == b'[' {
            parser.elements(|parser| {
                count += 1;
                self.push_json(parser, depth + 1)
            })?;
        } else {
            parser.distinct_members(|parser, key| {
                count += 1;
                self.push_text(key);
                self.push_json(parser, depth + 1)
            })?;
        }
        self.bytes[place] = u32::min(count, MANY.into()) as u8;
        if count >= MANY.into() {
            self.bytes.splice(place + 1..place + 1, count.to_le_bytes());
        }
        Some(())
    }

    pub fn push_row(&mut self, row: &[u8]) {
        self.bytes.extend_from_slice(row);
        self.end_row();
    }

    #[inline]
    pub fn end_row(&mut self) {
        self.starts.push(self.end as u32);
        self.end = self.bytes.len();
    }

    pub fn drop_unfinished_row(&mut self) {
        self.bytes.truncate(self.end);
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    /// With the unfinished row.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = Field<'_>> {
        let ends = self.starts.iter().skip(1).map(|&start| start as usize).chain([self.end]);
        self.starts.iter().zip(ends).map(|(&at, end)| Field::new(&self.bytes, at as usize, end))
    }

    /// A counting sort, which is stable. It also gives where each group starts and the last ends.
    pub fn sorted_by(self, groups: Vec<u32>, count: usize) -> (Self, Vec<i64>) {
        // For each group, its next row and its next byte.
        let mut next = vec![(0_u32, 0_u32); count];
        for (row, &group) in self.rows().zip(&groups) {
            let (rows, bytes) = &mut next[group as usize];
            (*rows, *bytes) = (*rows + 1, *bytes + row.bytes().len() as u32);
        }
        let mut total = (0, 0);
        for own in &mut next {
            (*own, total) = (total, (total.0 + own.0, total.1 + own.1));
        }
        let offsets = next.iter().chain([&total]).map(|own| own.0.into()).collect();
        let (mut bytes, mut starts) = (vec![0; self.end], vec![0; self.count()]);
        for (row, &group) in self.rows().zip(&groups) {
            let ((number, at), row) = (&mut next[group as usize], row.bytes());
            starts[*number as usize] = *at;
            bytes[*at as usize..][..row.len()].copy_from_slice(row);
            (*number, *at) = (*number + 1, *at + row.len() as u32);
        }
        (Self { bytes, starts, end: self.end }, offsets)
    }

    pub fn into_column(mut self) -> ArrayData {
        assert!(i32::try_from(self.end).is_ok(), "a start has 31 bits");
        typing::column(&self.bytes, &mut self.starts, true)
    }
}
