//! The survey: what each field holds in all records together, as in `types/json_types.py`.

use std::mem::take;

use super::keys::Keys;
use super::parser::{INTEGER, LIST, Lines, OBJECT, Parser};

#[derive(Default)]
pub struct Type {
    pub kinds: u8,
    /// The magnitude of its whole numbers, if some are too long to be surely exact in a float.
    pub largest: u128,
    keys: Keys,
    fields: Vec<Type>,
    pub map_values: Option<Box<Type>>,
    pub elements: Option<Box<Type>>,
    pub objects: usize,
    pub entries: usize,
}

/// Nested objects with more than `most_fields` keys between them are maps.
pub fn survey(data: &[u8], most_fields: usize) -> Option<(Lines<'_>, Type)> {
    // What a bad line has added can't be taken out. So after one, each line is proved first.
    [false, true].into_iter().find_map(|proves_first| {
        let (mut lines, mut records) = (Lines::of(data)?, Type::default());
        while lines.has_more()? {
            let before = records.objects;
            let mut add = |parser: &mut Parser| records.add_object(parser, usize::MAX, most_fields);
            if proves_first {
                lines.next(Parser::value).map_or(Some(()), |record| add(&mut record.parser()))?;
            } else if lines.next(add).is_none() && records.objects > before {
                return None;
            }
        }
        Some((lines, records))
    })
}

impl Type {
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&[u8], &Type)> {
        self.keys.names.iter().map(|name| &**name).zip(&self.fields)
    }

    #[inline(always)]
    fn add(&mut self, parser: &mut Parser, most: usize) -> Option<()> {
        match parser.peek() {
            b'{' => self.add_object(parser, most, most),
            b'[' => self.add_list(parser, most),
            _ => {
                let value = parser.value()?;
                self.kinds |= value.kind;
                if value.kind == INTEGER && value.written().bytes().len() > 15 {
                    let digits = str::from_utf8(value.written().bytes()).ok()?;
                    let size = digits.trim_start_matches('-').parse().unwrap_or(u128::MAX);
                    self.largest = self.largest.max(size);
                }
                Some(())
            }
        }
    }

    fn add_object(&mut self, parser: &mut Parser, most_here: usize, most: usize) -> Option<()> {
        (self.kinds, self.objects) = (self.kinds | OBJECT, self.objects + 1);
        let mut likely = 0;
        let each = |parser: &mut Parser, key: &[u8]| {
            self.entries += 1;
            self.field(key, &mut likely, most_here).add(parser, most)
        };
        parser.distinct_members(each).map(drop)
    }

    fn add_list(&mut self, parser: &mut Parser, most: usize) -> Option<()> {
        self.kinds |= LIST;
        let elements = self.elements.get_or_insert_default();
        parser.elements(|parser| elements.add(parser, most)).map(drop)
    }

    #[inline(always)]
    fn field(&mut self, key: &[u8], likely: &mut usize, most: usize) -> &mut Type {
        if self.map_values.is_none() {
            let number = self.keys.number_of(key, *likely);
            *likely = number + 1;
            if number == self.fields.len() {
                self.fields.push(Type::default());
            }
            if number < most {
                return &mut self.fields[number];
            }
        }
        self.as_a_map(most)
    }

    /// Gives the type of its values.
    fn as_a_map(&mut self, most: usize) -> &mut Type {
        self.map_values.get_or_insert_with(|| {
            let mut values = Box::<Type>::default();
            self.keys = Keys::default();
            take(&mut self.fields).into_iter().for_each(|field| values.merge(field, most));
            values
        })
    }

    fn merge(&mut self, other: Type, most: usize) {
        (self.kinds, self.largest) = (self.kinds | other.kinds, self.largest.max(other.largest));
        (self.objects, self.entries) = (self.objects + other.objects, self.entries + other.entries);
        if let Some(elements) = other.elements {
            self.elements.get_or_insert_default().merge(*elements, most);
        }
        if let Some(values) = other.map_values {
            self.as_a_map(most).merge(*values, most);
        }
        for (key, field) in other.keys.names.iter().zip(other.fields) {
            self.field(key, &mut 0, most).merge(field, most);
        }
    }
}
