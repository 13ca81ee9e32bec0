//! A column's values, row by row.

use std::io::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray, Float64Array, Int8Array, Int64Array, StringViewArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;

use super::{ITEMS_MARK, LIST_MARK, RECORD_MARK, TUPLE_MARK, UNION_MARK};
use crate::json::spelling::{write_ascii_text, write_float};

/// `N` is the form in which a record's keys are wanted.
pub enum Column<N> {
    None,
    Booleans(BooleanArray),
    Bytes(Int8Array),
    Integers(Int64Array),
    Floats(Float64Array),
    Texts(StringViewArray),
    Tuples(Vec<Self>),
    FixedLists(Vec<Self>),
    Lists(OffsetBuffer<i64>, Box<Self>),
    Records(Vec<(N, Self)>),
    /// Keys and values.
    Dicts(OffsetBuffer<i64>, Box<[Self; 2]>),
    /// The tags, and then a field for each.
    Union(Vec<Self>),
}

impl<N> Column<N> {
    /// `None` if it holds another type, such as dates.
    pub fn of(array: &dyn Array, name: &impl Fn(&str) -> N) -> Option<Self> {
        Some(match array.data_type() {
            DataType::Boolean => Self::Booleans(array.as_boolean().clone()),
            DataType::Int8 => Self::Bytes(array.as_primitive().clone()),
            DataType::Int64 => Self::Integers(array.as_primitive().clone()),
            DataType::Float64 => Self::Floats(array.as_primitive().clone()),
            DataType::Utf8View => Self::Texts(array.as_string_view().clone()),
            DataType::LargeList(_) => {
                let lists = array.as_list::<i64>();
                Self::Lists(lists.offsets().clone(), Box::new(Self::of(lists.values(), name)?))
            }
            DataType::Struct(fields) => {
                let columns = array.as_struct().columns().iter().map(|own| Self::of(own, name));
                let mut columns: Vec<Self> = columns.collect::<Option<_>>()?;
                match fields.first()?.name().get(..1)? {
                    TUPLE_MARK => Self::Tuples(columns),
                    LIST_MARK => Self::FixedLists(columns),
                    UNION_MARK => Self::Union(columns),
                    RECORD_MARK => {
                        let names = fields.iter().map(|field| name(&field.name()[1..]));
                        Self::Records(names.zip(columns).collect())
                    }
                    ITEMS_MARK => {
                        let Self::Lists(offsets, items) = columns.pop()? else { return None };
                        let items = match *items {
                            Self::Booleans(_) => vec![Self::None, Self::None], // all are empty
                            Self::Tuples(items) => items,
                            _ => return None,
                        };
                        Self::Dicts(offsets, items.try_into().ok()?)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    /// The field of a union that holds the row.
    #[inline]
    pub fn chosen(fields: &[Self], row: usize) -> &Self {
        match &fields[0] {
            Self::Bytes(tags) => &fields[1 + tags.value(row) as usize],
            Self::Integers(tags) => &fields[1 + tags.value(row) as usize],
            _ => unreachable!("tags are integers"),
        }
    }
}

#[inline]
pub fn range(offsets: &[i64], row: usize) -> Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}

/// A record's key as it stands before its value in JSON.
pub fn json_name(name: &str) -> Vec<u8> {
    let mut out = vec![];
    write_ascii_text(name, &mut out);
    [&out[..], b": "].concat()
}

impl Column<Vec<u8>> {
    /// As `json.dumps` does. A dict's keys must be text.
    pub fn write_json(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Booleans(own) if own.is_valid(row) => _ = write!(out, "{}", own.value(row)),
            Self::Bytes(own) if own.is_valid(row) => _ = write!(out, "{}", own.value(row)),
            Self::Integers(own) if own.is_valid(row) => _ = write!(out, "{}", own.value(row)),
            Self::Floats(own) if own.is_valid(row) => write_float(own.value(row), out),
            Self::Texts(own) if own.is_valid(row) => write_ascii_text(own.value(row), out),
            Self::Tuples(fields) | Self::FixedLists(fields) => {
                write_all(b"[]", fields, out, |field, out| field.write_json(row, out))
            }
            Self::Lists(offsets, items) => {
                write_all(b"[]", range(offsets, row), out, |item, out| items.write_json(item, out))
            }
            Self::Records(fields) => write_all(b"{}", fields, out, |(name, field), out| {
                out.extend_from_slice(name);
                field.write_json(row, out)
            }),
            Self::Dicts(offsets, items) => write_all(b"{}", range(offsets, row), out, |n, out| {
                items[0].write_json(n, out);
                out.extend_from_slice(b": ");
                items[1].write_json(n, out)
            }),
            Self::Union(fields) => Self::chosen(fields, row).write_json(row, out),
            _ => out.extend_from_slice(b"null"),
        }
    }
}

/// With commas between the items.
#[inline]
pub fn write_all<T>(
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (number, item) in items.into_iter().enumerate() {
        if number > 0 {
            out.extend_from_slice(b", ");
        }
        write(item, out);
    }
    out.push(brackets[1]);
}
