//! The collector's buffer: pairs of plain values, kept as bytes and then grouped by key.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBufferBuilder};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use crate::columns::{Field, Texts};
use crate::fold::Dictionary;

// A row is its scalars, end to end: `NONE`, or `NUMBER` and eight bytes, or text and `END`.
// UTF-8 has neither `NONE` nor `END`, and a column has one kind, so equal keys have equal bytes.
const NUMBER: u8 = 0;
const NONE: u8 = 0xfe;
const END: u8 = 0xff;

/// Generous for a key's entry in the dictionary.
const BYTES_FOR_A_KEY: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// There has been nothing but `None`.
    Unknown,
    Boolean,
    Integer,
    Float,
    Text,
}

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
    pub fn push_number(&mut self, bits: u64) {
        self.bytes.push(NUMBER);
        self.bytes.extend_from_slice(&bits.to_le_bytes());
    }

    #[inline]
    pub fn push_text(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        self.bytes.push(END);
    }

    #[inline]
    fn end_row(&mut self) {
        self.starts.push(self.end as u32);
        self.end = self.bytes.len();
    }

    fn rows(&self) -> impl Iterator<Item = Field<'_>> {
        let ends = self.starts.iter().skip(1).map(|&start| start as usize).chain([self.end]);
        self.starts.iter().zip(ends).map(|(&at, end)| Field::new(&self.bytes, at as usize, end))
    }

    /// A column for each kind, with the rows in the order of `starts`.
    fn into_columns(mut self, kinds: &[Kind]) -> Vec<ArrayData> {
        kinds.iter().map(|&kind| self.take_column(kind)).collect()
    }

    /// The first scalar of each row, which then starts after it.
    fn take_column(&mut self, kind: Kind) -> ArrayData {
        let (bytes, rows) = (&self.bytes, self.starts.len());
        if kind == Kind::Text {
            let mut texts = Texts::with_capacity(rows);
            for start in &mut self.starts {
                let at = *start as usize;
                let end = at + bytes[at..].iter().take_while(|&&byte| byte < NONE).count();
                match bytes[end] {
                    NONE => texts.push_null(),
                    _ => texts.push(Field::new(bytes, at, end)),
                }
                *start = end as u32 + 1;
            }
            return texts.finish();
        }
        let mut nulls = NullBufferBuilder::new(rows);
        let numbers = self.starts.iter_mut().map(|start| {
            let (tag, rest) = (bytes[*start as usize], &bytes[*start as usize + 1..]);
            let bits = rest.first_chunk().filter(|_| tag == NUMBER);
            nulls.append(bits.is_some());
            *start += if bits.is_some() { 9 } else { 1 };
            bits.map_or(0, |bits| u64::from_le_bytes(*bits))
        });
        let numbers: Vec<u64> = numbers.collect();
        let (data_type, buffer) = match kind {
            Kind::Integer => (DataType::Int64, Buffer::from_vec(numbers)),
            Kind::Float => (DataType::Float64, Buffer::from_vec(numbers)),
            Kind::Boolean => {
                let truths = BooleanBuffer::collect_bool(rows, |row| numbers[row] != 0);
                (DataType::Boolean, truths.into_inner())
            }
            _ => return ArrayData::new_null(&DataType::Null, rows),
        };
        let array = ArrayData::builder(data_type).len(rows).nulls(nulls.finish());
        array.add_buffer(buffer).build().expect("each row has a value")
    }
}

/// Write a pair's scalars to `new_keys` and `values`, and then call `end_pair`.
#[derive(Default)]
pub struct PairBuffer {
    /// Those that wait for `group`. Looking up many at once hides the time that memory takes.
    pub new_keys: Rows,
    pub values: Rows,
    dictionary: Dictionary,
    keys: Rows,
    groups: Vec<u32>,
}

impl PairBuffer {
    #[inline]
    pub fn end_pair(&mut self) {
        self.new_keys.end_row();
        self.values.end_row();
    }

    pub fn drop_unfinished_pair(&mut self) {
        self.new_keys.bytes.truncate(self.new_keys.end);
        self.values.bytes.truncate(self.values.end);
    }

    pub fn pairs(&self) -> usize {
        self.values.starts.len()
    }

    /// About the most bytes that it will take, which is while its rows become columns.
    #[inline]
    pub fn size(&self) -> usize {
        let bytes = self.new_keys.end + self.keys.end + self.values.end;
        3 * bytes + 12 * self.pairs() + BYTES_FOR_A_KEY * self.keys.starts.len()
    }

    pub fn group(&mut self) {
        for key in std::mem::take(&mut self.new_keys).rows() {
            let group = self.dictionary.number_of(key);
            if group as usize == self.keys.starts.len() {
                self.keys.bytes.extend_from_slice(key.bytes());
                self.keys.end_row();
            }
            self.groups.push(group);
        }
    }

    /// A row for each key, as first seen: columns of its scalars, and of lists of its values'.
    pub fn finish(self, keys: &[Kind], values: &[Kind]) -> (Vec<ArrayData>, Vec<ArrayData>) {
        let Self { keys: key_rows, values: mut value_rows, groups, dictionary, .. } = self;
        drop(dictionary);
        assert_eq!(groups.len(), value_rows.starts.len(), "each pair was grouped");
        let offsets = sort_by_group(&mut value_rows.starts, groups, key_rows.starts.len());
        let lists = value_rows.into_columns(values).into_iter().map(|it| lists_of(it, &offsets));
        (key_rows.into_columns(keys), lists.collect())
    }
}

/// A counting sort, which is stable. It gives where each group starts, and the last one ends.
fn sort_by_group(items: &mut Vec<u32>, groups: Vec<u32>, count: usize) -> Buffer {
    let mut sizes = vec![0_u32; count];
    groups.iter().for_each(|&group| sizes[group as usize] += 1);
    let mut total = 0;
    let starts = sizes.into_iter().map(|size| (total, total += size).0);
    let mut next: Vec<u32> = starts.collect();
    let offsets = next.iter().chain([&total]).map(|&offset| i64::from(offset)).collect();
    let mut sorted = vec![0; items.len()];
    for (&item, group) in items.iter().zip(groups) {
        sorted[next[group as usize] as usize] = item;
        next[group as usize] += 1;
    }
    *items = sorted;
    offsets
}

fn lists_of(items: ArrayData, offsets: &Buffer) -> ArrayData {
    let item = Arc::new(arrow_schema::Field::new("item", items.data_type().clone(), true));
    let lists = ArrayData::builder(DataType::LargeList(item)).len(offsets.len() / 8 - 1);
    lists.add_buffer(offsets.clone()).add_child_data(items).build().expect("offsets ascend")
}
