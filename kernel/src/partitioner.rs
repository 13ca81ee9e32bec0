//! The order of keys in the shuffle: the range that each belongs to, and their sort within one.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

/// Sorts as its value does, with missing ones last. Its start settles nearly every comparison.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    start: u128,
    rest: &'a [u8],
}

impl<'a> Key<'a> {
    const MISSING: Self = Self { start: u128::MAX, rest: &[] };

    fn of_number(number: u64) -> Self {
        Self { start: number.into(), rest: &[] }
    }

    /// Fifteen bytes, and then how many there are, which tells a zero byte from none.
    #[inline]
    fn of_bytes(view: u128, bytes: impl FnOnce() -> &'a [u8]) -> Self {
        if view as u32 <= 12 {
            return Self { start: (view >> 32).swap_bytes() | u128::from(view as u32), rest: &[] };
        }
        let (mut start, bytes) = ([0; 16], bytes());
        let (first, rest) = bytes.split_at(bytes.len().min(15));
        start[..first.len()].copy_from_slice(first);
        Self { start: u128::from_be_bytes(start) | first.len() as u128, rest }
    }
}

/// The rows of each range, in order. `last` has the last key of each range but the last, and
/// `alone` those of them that have a range to themselves. `None` for keys of another type.
pub fn rows_by_range(
    keys: &[ArrayRef],
    last: &[ArrayRef],
    alone: &[ArrayRef],
) -> Option<Vec<Vec<u32>>> {
    let (last, alone) = (listed(last)?, listed(alone)?);
    let starts: Vec<_> = last.iter().map(|key| key.start).collect();
    let count = last.len() + alone.len() + 1;
    let rows = u32::try_from(keys.iter().map(|chunk| chunk.len()).sum::<usize>()).ok()?;
    let likely = rows as usize / count * 5 / 4;
    let (mut ranges, mut row) = (Vec::from_iter((0..count).map(|_| Vec::with_capacity(likely))), 0);
    each_key(keys, |key| {
        let mut number = starts.partition_point(|&start| start < key.start);
        if starts.get(number) == Some(&key.start) {
            number += last[number..].partition_point(|&other| other < key);
        }
        ranges[number + alone.partition_point(|&other| other <= key)].push(row);
        row += 1;
    })?;
    Some(ranges)
}

/// The rows in order of their keys, and equal ones as they came.
pub fn sorted_rows(keys: &[ArrayRef]) -> Option<Vec<u32>> {
    let keys = listed(keys)?;
    let mut rows: Vec<_> =
        keys.iter().map(|key| key.start).zip(0..u32::try_from(keys.len()).ok()?).collect();
    rows.sort_unstable();
    for alike in
        rows.chunk_by_mut(|one, next| one.0 == next.0).filter(|alike| alike[0].0 as u8 == 15)
    {
        alike.sort_by_key(|&(_, row)| keys[row as usize].rest);
    }
    Some(rows.into_iter().map(|(_, row)| row).collect())
}

fn listed(chunks: &[ArrayRef]) -> Option<Vec<Key<'_>>> {
    let mut keys = vec![];
    each_key(chunks, |key| keys.push(key)).map(|()| keys)
}

#[inline(always)]
fn each_key<'a>(chunks: &'a [ArrayRef], mut take: impl FnMut(Key<'a>)) -> Option<()> {
    for chunk in chunks {
        match chunk.data_type() {
            DataType::UInt64 => {
                let numbers = chunk.as_primitive::<UInt64Type>().values();
                each_row(chunk, &mut take, |row| Key::of_number(numbers[row]))
            }
            DataType::Int64 => {
                let numbers = chunk.as_primitive::<Int64Type>().values();
                each_row(chunk, &mut take, |row| Key::of_number(numbers[row].abs_diff(i64::MIN)))
            }
            DataType::Utf8View => {
                let texts = chunk.as_string_view();
                each_row(chunk, &mut take, |row| {
                    Key::of_bytes(texts.views()[row], || texts.value(row).as_bytes())
                })
            }
            DataType::BinaryView => {
                let bytes = chunk.as_binary_view();
                each_row(chunk, &mut take, |row| {
                    Key::of_bytes(bytes.views()[row], || bytes.value(row))
                })
            }
            _ => return None,
        }
    }
    Some(())
}

#[inline(always)]
fn each_row<'a>(chunk: &ArrayRef, take: &mut impl FnMut(Key<'a>), key: impl Fn(usize) -> Key<'a>) {
    let nulls = chunk.nulls();
    for row in 0..chunk.len() {
        take(if nulls.is_some_and(|nulls| nulls.is_null(row)) { Key::MISSING } else { key(row) });
    }
}
