//! The scan and the fold of CSV and TSV, for Python.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::arrow::{ArrowColumn, columns};
use super::fold::Folded;
use super::released;
use crate::delimited::{Records, Syntax, Wanted};

#[pyclass(frozen)]
pub struct DelimitedScanner(Syntax);

#[pyclass(frozen)]
pub struct Scanned(Records);

#[pymethods]
impl DelimitedScanner {
    #[new]
    fn new(
        delimiter: u8,
        quote: Option<u8>,
        width: usize,
        header: Option<(Vec<String>, usize)>,
        titles: Vec<Vec<u8>>,
        missing_words: Vec<String>,
    ) -> Self {
        Self(Syntax::new(delimiter, quote, width, header, titles, missing_words))
    }

    fn scan(
        &self,
        py: Python,
        data: &[u8],
        wanted: Vec<Wanted>,
    ) -> Option<(Scanned, Vec<ArrowColumn>)> {
        let (records, arrays) = released(py, || self.0.scan(data, &wanted))?;
        Some((Scanned(records), columns(arrays)))
    }

    fn fetch(
        &self,
        py: Python,
        data: &[u8],
        scanned: &Scanned,
        rows: Option<Vec<u32>>,
        positions: Vec<usize>,
    ) -> PyResult<Vec<ArrowColumn>> {
        let arrays = released(py, || self.0.fetch(data, &scanned.0, rows.as_deref(), &positions));
        arrays.map(columns).ok_or_else(|| PyRuntimeError::new_err("these rows weren't scanned"))
    }

    fn fold(
        &self,
        py: Python,
        data: &[u8],
        keys: Vec<usize>,
        values: Vec<(usize, bool)>,
    ) -> Option<(Scanned, Folded)> {
        let (records, folded) = released(py, || self.0.fold(data, &keys, &values))?;
        Some((Scanned(records), folded.into()))
    }
}

#[pymethods]
impl Scanned {
    #[getter]
    fn rows(&self) -> usize {
        self.0.starts.len() - 1
    }

    #[getter]
    fn lines(&self) -> usize {
        self.0.lines
    }

    #[getter]
    fn size(&self) -> u32 {
        self.0.starts[self.rows()]
    }
}
