//! The fold of rows that are in columns already, as those of Parquet or of an earlier step are.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};

use crate::columns::{Field, LONGEST_INLINE_TEXT, array};
use crate::fold::{Folded, Groups};

/// No text is so, since it isn't UTF-8.
const MISSING_KEY: &[u8] = b"\xff";

/// The first columns are the `keys`, of text or 64-bit integers. Each of the others has numbers,
/// and the names of the parts of states that are `wanted` of it.
/// The result has no keys, since its `first_rows` lead to them.
pub fn fold(table: &[RecordBatch], keys: usize, wanted: &[Vec<String>]) -> Option<Folded> {
    let rows = table.iter().map(RecordBatch::num_rows).sum();
    u32::try_from(rows).ok()?;
    let ids = table.iter().map(|batch| integers(batch.columns().first().filter(|_| keys == 1)?));
    let close = ids.collect::<Option<Vec<_>>>().and_then(|ids| Groups::of_close_integers(&ids));
    let groups = close.unwrap_or_else(|| {
        let mut groups = Groups::new(keys, rows);
        for batch in table {
            groups.extend(batch.num_rows(), |part| key_fields(batch.column(part)));
        }
        groups
    });
    let totals = wanted.iter().zip(keys..).map(|(names, position)| {
        let chunks: Vec<_> = table.iter().map(|batch| batch.column(position).clone()).collect();
        let wants = |part: &str| names.iter().any(|name| name == part);
        let mut parts = Vec::from_iter(wants("values").then(|| ("values", groups.lists(&chunks))));
        if names.len() > parts.len() {
            parts.extend(groups.totals_of_chunks(&chunks, wants("squares"))?);
        }
        Some(parts)
    });
    let (totals, sizes) = (totals.collect::<Option<_>>()?, groups.sizes());
    Some(Folded { totals, sizes, keys: vec![], first_rows: array(groups.first_rows, None) })
}

/// If none is missing.
fn integers(column: &ArrayRef) -> Option<&[i64]> {
    Some(column.as_primitive_opt::<Int64Type>().filter(|own| own.null_count() == 0)?.values())
}

fn key_fields(column: &ArrayRef) -> impl Iterator<Item = Field<'_>> {
    let (texts, nulls) = (column.as_string_view_opt(), column.nulls());
    let stored = match texts {
        Some(texts) => texts.views().inner(),
        None => column.as_primitive::<Int64Type>().values().inner(),
    };
    (0..column.len()).map(move |row| match texts {
        _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => Field::of(MISSING_KEY),
        None => Field::new(stored, 8 * row, 8 * row + 8),
        Some(texts) => match texts.views()[row] as u32 as usize {
            length @ ..=LONGEST_INLINE_TEXT => {
                Field::new(stored, 16 * row + 4, 16 * row + 4 + length)
            }
            _ => Field::of(texts.value(row).as_bytes()),
        },
    })
}
