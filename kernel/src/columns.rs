//! Columns that are filled value by value, and end as Arrow arrays.

use arrow_array::{LargeListArray, make_array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;

pub const LONGEST_INLINE_TEXT: usize = 12;
/// For each number of bytes, a mask of so many. Shifting 128 bits costs more than looking it up.
const LOW_BYTES: [u128; 16] = {
    let (mut masks, mut bytes) = ([0; 16], 1);
    while bytes < 16 {
        masks[bytes] = masks[bytes - 1] << 8 | 0xff;
        bytes += 1;
    }
    masks
};

/// Some bytes of a chunk. Knowing what follows them lets a short one be loaded in one piece.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    onward: &'a [u8],
    length: usize,
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn new(data: &'a [u8], start: usize, end: usize) -> Self {
        Self { onward: &data[start..], length: end - start }
    }

    pub fn of(bytes: &'a [u8]) -> Self {
        Self::new(bytes, 0, bytes.len())
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.onward[..self.length]
    }

    pub fn next_byte(self) -> Option<u8> {
        self.onward.get(self.length).copied()
    }

    /// A number that no other text has, if it has fewer than 16 bytes.
    #[inline(always)]
    pub fn short_key(self) -> Option<u128> {
        (self.length < 16).then(|| self.packed() | (self.length as u128) << 120)
    }

    /// Its bytes with the first lowest, and zeros after them. There must be fewer than 16.
    #[inline(always)]
    pub fn packed(self) -> u128 {
        match self.onward.first_chunk() {
            Some(bytes) => u128::from_le_bytes(*bytes) & LOW_BYTES[self.length % 16],
            None => self.bytes().iter().rev().fold(0, |rest, &byte| rest << 8 | u128::from(byte)),
        }
    }
}

/// Text in the layout that Polars itself uses.
pub struct Texts {
    views: Vec<u128>,
    long: Vec<u8>,
    nulls: NullBufferBuilder,
}

impl Texts {
    pub fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), long: vec![], nulls: NullBufferBuilder::new(rows) }
    }

    /// It must be UTF-8.
    #[inline(always)]
    pub fn push(&mut self, text: Field) {
        self.views.push(view_of(text, &mut self.long));
        self.nulls.append_non_null();
    }

    /// As `push`, but an empty text is null.
    #[inline(always)]
    pub fn extend<'a>(&mut self, texts: impl Iterator<Item = Field<'a>>) {
        let (known, long) = (self.views.len(), &mut self.long);
        self.views.extend(texts.map(|text| view_of(text, long)));
        match &self.views[known..] {
            new if new.contains(&0) => new.iter().for_each(|&view| self.nulls.append(view != 0)),
            new => self.nulls.append_n_non_nulls(new.len()),
        }
    }

    pub fn push_null(&mut self) {
        self.views.push(0);
        self.nulls.append_null();
    }

    pub fn finish(mut self) -> ArrayData {
        assert!(i32::try_from(self.long.len()).is_ok(), "a view's offset has 31 bits");
        self.long.shrink_to_fit();
        let rows = self.views.len();
        let buffers = vec![Buffer::from_vec(self.views), Buffer::from_vec(self.long)];
        let array = ArrayData::builder(DataType::Utf8View).len(rows).buffers(buffers);
        // SAFETY: `push` made each view, from UTF-8. To check that again would double its cost.
        unsafe { array.nulls(self.nulls.finish()).build_unchecked() }
    }
}

/// A text that doesn't fit in its view goes to the end of `long`.
#[inline(always)]
fn view_of(text: Field, long: &mut Vec<u8>) -> u128 {
    let view = match text.bytes().first_chunk() {
        Some(start) if text.length > LONGEST_INLINE_TEXT => {
            let offset = long.len() as u128;
            long.extend_from_slice(text.bytes());
            u128::from(u32::from_le_bytes(*start)) | offset << 64
        }
        _ => text.packed(),
    };
    view << 32 | text.length as u128
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i64),
    Float(f64),
}

pub enum Values {
    Integers(Vec<i64>),
    Floats(Vec<f64>),
}

/// Integers until a float joins them.
pub struct Numbers {
    pub values: Values,
    pub nulls: NullBufferBuilder,
}

impl Numbers {
    pub fn with_capacity(rows: usize) -> Self {
        let values = Values::Integers(Vec::with_capacity(rows));
        Self { values, nulls: NullBufferBuilder::new(rows) }
    }

    /// A float must be able to hold it exactly.
    #[inline(always)]
    pub fn push(&mut self, number: Number) {
        match (&mut self.values, number) {
            (Values::Integers(values), Number::Integer(value)) => values.push(value),
            (Values::Floats(values), Number::Integer(value)) => values.push(value as f64),
            (Values::Floats(values), Number::Float(value)) => values.push(value),
            (Values::Integers(values), Number::Float(value)) => {
                let mut floats = Vec::with_capacity(values.capacity());
                floats.extend(values.iter().map(|&integer| integer as f64).chain([value]));
                self.values = Values::Floats(floats);
            }
        }
        self.nulls.append_non_null();
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Integers(values) => values.push(0),
            Values::Floats(values) => values.push(0.0),
        }
        self.nulls.append_null();
    }

    pub fn finish(mut self) -> ArrayData {
        match self.values {
            Values::Integers(values) => array(values, self.nulls.finish()),
            Values::Floats(values) => array(values, self.nulls.finish()),
        }
    }
}

pub trait Primitive: ArrowNativeType {
    const TYPE: DataType;
}

impl Primitive for u32 {
    const TYPE: DataType = DataType::UInt32;
}

impl Primitive for i64 {
    const TYPE: DataType = DataType::Int64;
}

impl Primitive for f64 {
    const TYPE: DataType = DataType::Float64;
}

pub fn array<T: Primitive>(values: Vec<T>, nulls: Option<NullBuffer>) -> ArrayData {
    let array = ArrayData::builder(T::TYPE).len(values.len()).nulls(nulls);
    array.add_buffer(Buffer::from_vec(values)).build().expect("each value has a bit in `nulls`")
}

pub fn lists<T: Primitive>(offsets: OffsetBuffer<i64>, values: Vec<T>) -> ArrayData {
    let item = arrow_schema::Field::new_list_field(T::TYPE, true);
    LargeListArray::new(item.into(), offsets, make_array(array(values, None)), None).into()
}
