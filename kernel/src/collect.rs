//! The collector's buffer: pairs of plain values, kept as bytes and then grouped by key.

use arrow_buffer::Buffer;
use arrow_data::ArrayData;

use crate::fold::Dictionary;
use crate::json::parser::Parser;
use crate::values::writing::Rows;
use crate::values::{in_lists, pairs_of};

/// Generous for a key's entry in the dictionary.
const BYTES_FOR_A_KEY: usize = 100;

/// Write a pair to `new_keys` and `values`, and then call `end_pair`.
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
    /// Of lines with a value in JSON, which a key and a tab come before if they are `keyed`.
    pub fn of_json(data: &[u8], keyed: bool) -> Option<Self> {
        (data.len() < 1 << 28).then_some(())?;
        simdutf8::basic::from_utf8(data).ok()?;
        let (mut buffer, mut start) = (Self::default(), 0);
        for end in memchr::memchr_iter(b'\n', data) {
            if keyed {
                let tab = start + memchr::memchr(b'\t', &data[start..end])?;
                Parser::whole(data, start..tab, |it| buffer.new_keys.push_json(it, 0))?;
                start = tab + 1;
            } else {
                buffer.new_keys.push_none();
            }
            Parser::whole(data, start..end, |it| buffer.values.push_json(it, 0))?;
            buffer.end_pair();
            start = end + 1;
        }
        (start == data.len()).then_some(buffer)
    }

    #[inline]
    pub fn end_pair(&mut self) {
        self.new_keys.end_row();
        self.values.end_row();
    }

    pub fn drop_unfinished_pair(&mut self) {
        self.new_keys.drop_unfinished_row();
        self.values.drop_unfinished_row();
    }

    pub fn pairs(&self) -> usize {
        self.values.count()
    }

    /// About the most bytes that it will take, which is while its rows become columns.
    #[inline]
    pub fn size(&self) -> usize {
        let bytes = self.new_keys.size() + self.keys.size() + self.values.size();
        3 * bytes + 12 * self.pairs() + BYTES_FOR_A_KEY * self.keys.count()
    }

    pub fn group(&mut self) {
        for key in std::mem::take(&mut self.new_keys).rows() {
            let group = self.dictionary.number_of(key);
            if group as usize == self.keys.count() {
                self.keys.push_row(key.bytes());
            }
            self.groups.push(group);
        }
    }

    /// A row for each key, as first seen, with its values in lists.
    pub fn into_runs(self) -> ArrayData {
        let Self { keys, values, groups, dictionary, .. } = self;
        drop(dictionary);
        assert_eq!(groups.len(), values.count(), "each pair was grouped");
        let (values, offsets) = values.sorted_by(groups, keys.count());
        pairs_of(keys.into_column(), in_lists(&values.into_column(), &Buffer::from_vec(offsets)))
    }

    /// None of them may have been grouped.
    pub fn into_pairs(self) -> ArrayData {
        pairs_of(self.new_keys.into_column(), self.values.into_column())
    }
}
