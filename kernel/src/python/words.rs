//! The mapper of an index, for Python.

use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, cast::AsArray};
use pyo3::prelude::*;

use super::arrow::{ArrowColumn, chunks, columns};
use super::released;
use crate::columns::array;
use crate::words::{self, Classes, Words};

#[pyclass(frozen)]
pub struct CutWords {
    #[pyo3(get)]
    spellings: ArrowColumn,
    #[pyo3(get)]
    lengths: ArrowColumn,
    words: Words,
}

#[pymethods]
impl CutWords {
    fn invert(&self, ranks: &Bound<PyAny>, first: u32) -> PyResult<Option<Vec<ArrowColumn>>> {
        let (py, ranks) = (ranks.py(), chunks(ranks)?);
        Ok(released(py, || {
            let ranks = ranks.iter().flat_map(|chunk| chunk.as_primitive::<UInt32Type>().values());
            Some(columns(self.words.invert(&ranks.copied().collect::<Vec<_>>(), first).into()))
        }))
    }
}

#[pyfunction]
pub fn characters_beyond_ascii(texts: &Bound<PyAny>) -> PyResult<Option<String>> {
    let (py, texts) = (texts.py(), chunks(texts)?);
    Ok(released(py, || Some(words::characters_beyond_ascii(&values(&texts)?))))
}

#[pyfunction]
pub fn cut_words(texts: &Bound<PyAny>, classes: [String; 4]) -> PyResult<Option<CutWords>> {
    let (py, texts) = (texts.py(), chunks(texts)?);
    Ok(released(py, || {
        let (spellings, words) = words::cut(&values(&texts)?, &Classes::new(&classes));
        let lengths = ArrowColumn(array(words.lengths.clone(), None));
        Some(CutWords { spellings: ArrowColumn(spellings), lengths, words })
    }))
}

/// `None` if one is missing.
fn values(chunks: &[ArrayRef]) -> Option<Vec<&str>> {
    chunks.iter().flat_map(|chunk| chunk.as_string_view()).collect()
}
