//! The fields of rows whose separators have been found.

use crate::columns::{Field, Texts};

/// Some whole rows of a chunk.
pub struct Rows<'a> {
    pub data: &'a [u8],
    /// Of each field, and then of what follows the last.
    pub starts: &'a [u32],
    pub width: usize,
    /// The number of the chunk's rows before these.
    pub before: usize,
    pub quote: Option<u8>,
    pub has_doubled_quotes: bool,
    pub has_returns: bool,
}

impl<'a> Rows<'a> {
    pub fn len(&self) -> usize {
        (self.starts.len() - 1) / self.width
    }

    #[inline(always)]
    pub fn column(&self, position: usize) -> impl Iterator<Item = Field<'a>> {
        let bounds = self.starts.get(position..).unwrap_or_default().windows(2);
        bounds.step_by(self.width).map(|bounds| self.between(bounds[0], bounds[1]))
    }

    #[inline(always)]
    pub fn field(&self, row: usize, position: usize) -> Field<'a> {
        let index = row * self.width + position;
        self.between(self.starts[index], self.starts[index + 1])
    }

    /// Without the quotes around it. Those inside it are still doubled.
    #[inline(always)]
    fn between(&self, start: u32, next: u32) -> Field<'a> {
        let (start, mut end) = (start as usize, next as usize - 1);
        if self.has_returns && self.data[start..end].ends_with(b"\r") {
            end -= 1;
        }
        let is_quoted = self.quote.is_some_and(|quote| self.data.get(start) == Some(&quote));
        Field::new(self.data, start + usize::from(is_quoted), end - usize::from(is_quoted))
    }

    #[inline(always)]
    pub fn push_text(&self, field: Field, texts: &mut Texts) {
        match self.with_single_quotes(field) {
            Some(text) => texts.push(Field::of(&text)),
            None if field.bytes().is_empty() => texts.push_null(),
            None => texts.push(field),
        }
    }

    /// `None` if it has no doubled ones. Outside quotes, two are two.
    #[inline(always)]
    pub fn with_single_quotes(&self, field: Field) -> Option<Vec<u8>> {
        let quote = self.quote.filter(|_| self.has_doubled_quotes)?;
        (field.next_byte() == Some(quote) && field.bytes().contains(&quote)).then(|| {
            let pieces = field.bytes().split_inclusive(|&byte| byte == quote);
            pieces.step_by(2).flatten().copied().collect()
        })
    }
}
