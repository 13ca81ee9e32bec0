//! The scan of lines, and the count of their tokens, for Python.

use pyo3::prelude::*;

use super::arrow::{ArrowColumn, columns};
use super::released;
use crate::columns::array;
use crate::lines::{self, Part, Split};
use crate::tokens;

#[pyfunction]
pub fn count_lines(py: Python, data: &[u8]) -> Option<(usize, bool)> {
    released(py, || lines::count(data))
}

#[pyfunction]
pub fn cut_lines(
    py: Python,
    data: &[u8],
    separator: Option<u8>,
    is_stripped: bool,
    parts: Vec<(String, isize, String)>,
) -> Option<Vec<Vec<ArrowColumn>>> {
    let part = |(form, index, text): &(String, isize, String)| match form.as_str() {
        "count" => Some(Part::Count),
        "has" => Some(Part::Has(*index)),
        "equals" => Some(Part::Equals(*index, text.clone())),
        "str" => Some(Part::Text(*index)),
        "int" => Some(Part::Integer(*index)),
        "float" => Some(Part::Float(*index)),
        _ => None,
    };
    let parts: Vec<_> = parts.iter().map(part).collect::<Option<_>>()?;
    let arrays = released(py, || split(separator, is_stripped).cut(data, &parts))?;
    Some(arrays.into_iter().map(columns).collect())
}

#[pyfunction]
pub fn count_tokens(
    py: Python,
    data: &[u8],
    separator: Option<u8>,
    is_stripped: bool,
) -> Option<Vec<ArrowColumn>> {
    let arrays = released(py, || {
        let found = tokens::count(data, split(separator, is_stripped))?;
        let numbers = [found.counts, found.numbers, found.lengths].map(|own| array(own, None));
        Some([found.vocabulary.distinct.finish()].into_iter().chain(numbers).collect())
    });
    arrays.map(columns)
}

fn split(separator: Option<u8>, is_stripped: bool) -> Split {
    separator.map_or(Split::AtSpaces, |separator| Split::At { separator, is_stripped })
}
