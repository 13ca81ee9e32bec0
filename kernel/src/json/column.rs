//! Columns of JSON values.

use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBufferBuilder};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use super::keys::Keys;
use super::parser::{INTEGER, NULL, OBJECT, TEXT, Value};
use super::spelling::{Renamed, write_as_python, write_members};
use crate::columns::{Field, Texts, array};

pub struct Shape {
    pub form: Form,
    /// The kinds of value that fit. A null that isn't among them is a missing value.
    pub takes: u8,
}

pub enum Form {
    /// Of an object: whether it has a key.
    Boolean,
    Integer,
    /// Whole numbers fit if they stay exact.
    Float,
    /// Other values become their JSON, as Python spells it.
    Text,
    /// The JSON as it was written.
    Written,
    /// The same for an object's members, without the braces and the spaces between them.
    Members(Renamed),
    List(Box<Shape>),
    Struct(Vec<(String, Shape)>),
}

pub struct Column<'s> {
    shape: &'s Shape,
    values: Values<'s>,
    nulls: NullBufferBuilder,
}

enum Values<'s> {
    Booleans(BooleanBufferBuilder),
    Integers(Vec<i64>),
    Floats(Vec<f64>),
    /// With room to spell one.
    Texts(Texts, Vec<u8>),
    Lists(Vec<i64>, Box<Column<'s>>),
    Structs(Keys, Vec<Column<'s>>),
}

impl<'s> Column<'s> {
    pub fn new(shape: &'s Shape) -> Self {
        let values = match &shape.form {
            Form::Boolean => Values::Booleans(BooleanBufferBuilder::new(0)),
            Form::Integer => Values::Integers(vec![]),
            Form::Float => Values::Floats(vec![]),
            Form::List(inner) => Values::Lists(vec![0], Box::new(Self::new(inner))),
            Form::Struct(fields) => {
                let mut keys = Keys::default();
                fields.iter().for_each(|(name, _)| _ = keys.number_of(name.as_bytes(), 0));
                Values::Structs(keys, fields.iter().map(|(_, own)| Self::new(own)).collect())
            }
            _ => Values::Texts(Texts::with_capacity(0), vec![]),
        };
        Self { shape, values, nulls: NullBufferBuilder::new(0) }
    }

    /// `None` if it doesn't fit. A column of plain values, or of lists of text, is then unchanged.
    #[inline]
    pub fn push(&mut self, value: Option<&Value>) -> Option<()> {
        match value {
            Some(&value) if value.kind & self.shape.takes != 0 => self.push_present(value),
            Some(value) if value.kind != NULL => None,
            _ => {
                self.push_null();
                Some(())
            }
        }
    }

    fn push_present(&mut self, value: Value) -> Option<()> {
        match &mut self.values {
            Values::Booleans(values) => values.append(match value.kind {
                OBJECT => value.written().bytes().contains(&b'"'),
                _ => value.written().bytes() == b"true",
            }),
            Values::Integers(values) => values.push(value.integer().filter(|&n| n > i64::MIN)?),
            Values::Floats(values) => values.push(match value.kind {
                INTEGER => value.integer().filter(|n| n.unsigned_abs() < 1 << 53)? as f64,
                _ => value.float()?,
            }),
            Values::Texts(texts, room) => match &self.shape.form {
                Form::Written => texts.push(value.written()),
                _ if value.kind == TEXT && !value.is_escaped => texts.push(value.between_quotes()),
                _ if value.kind == TEXT => texts.push(Field::of(&value.text())),
                form => {
                    room.clear();
                    match form {
                        Form::Members(renamed) => write_members(value, renamed, room)?,
                        _ => write_as_python(&mut value.parser(), room)?,
                    }
                    texts.push(Field::of(room));
                }
            },
            Values::Lists(offsets, inner) => {
                let (mut elements, takes) = (vec![], inner.shape.takes | NULL);
                value.parser().elements(|parser| {
                    parser.value().filter(|own| own.kind & takes != 0).map(|own| elements.push(own))
                })?;
                elements.iter().try_for_each(|element| inner.push(Some(element)))?;
                offsets.push(inner.nulls.len() as i64);
            }
            Values::Structs(keys, fields) => {
                let (row, mut likely) = (self.nulls.len(), 0);
                value.parser().members(|parser, key| {
                    let number = keys.find(&key.text(), likely)?;
                    likely = number + 1;
                    let is_new = fields[number].nulls.len() == row;
                    is_new.then(|| fields[number].push(Some(&parser.value()?)))?
                })?;
                fields.iter_mut().filter(|own| own.nulls.len() == row).for_each(Self::push_null);
            }
        }
        self.nulls.append_non_null();
        Some(())
    }

    fn push_null(&mut self) {
        match &mut self.values {
            Values::Booleans(values) => values.append(false),
            Values::Integers(values) => values.push(0),
            Values::Floats(values) => values.push(0.0),
            Values::Texts(texts, _) => texts.push_null(),
            Values::Lists(offsets, inner) => offsets.push(inner.nulls.len() as i64),
            Values::Structs(_, fields) => fields.iter_mut().for_each(Self::push_null),
        }
        self.nulls.append_null();
    }

    pub fn finish(mut self) -> ArrayData {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        let field = |name: &[u8], array: &ArrayData| {
            arrow_schema::Field::new(String::from_utf8_lossy(name), array.data_type().clone(), true)
        };
        let array = match self.values {
            Values::Integers(values) => return array(values, nulls),
            Values::Floats(values) => return array(values, nulls),
            Values::Texts(texts, _) => return texts.finish(),
            Values::Booleans(mut values) => {
                ArrayData::builder(DataType::Boolean).add_buffer(values.finish().into_inner())
            }
            Values::Lists(offsets, inner) => {
                let inner = inner.finish();
                let lists = ArrayData::builder(DataType::LargeList(field(b"item", &inner).into()));
                lists.add_buffer(Buffer::from_vec(offsets)).add_child_data(inner)
            }
            Values::Structs(keys, fields) => {
                let arrays: Vec<_> = fields.into_iter().map(Self::finish).collect();
                let fields = keys.names.iter().zip(&arrays).map(|(name, own)| field(name, own));
                ArrayData::builder(DataType::Struct(fields.collect())).child_data(arrays)
            }
        };
        array.len(rows).nulls(nulls).build().expect("each part has a value for each row")
    }
}
