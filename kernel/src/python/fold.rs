//! The fold of a frame, and what each fold gives, for Python.

use std::collections::BTreeMap;

use pyo3::prelude::*;

use super::arrow::{ArrowColumn, batches_of, columns};
use super::released;
use crate::fold::{self, Parts};
use crate::tables;

#[pyclass(frozen, get_all)]
pub struct Folded {
    first_rows: ArrowColumn,
    sizes: ArrowColumn,
    keys: Vec<ArrowColumn>,
    totals: Vec<BTreeMap<&'static str, ArrowColumn>>,
}

impl From<fold::Folded> for Folded {
    fn from(folded: fold::Folded) -> Self {
        let named = |parts: Parts| parts.into_iter().map(|(n, it)| (n, ArrowColumn(it))).collect();
        Self {
            first_rows: ArrowColumn(folded.first_rows),
            sizes: ArrowColumn(folded.sizes),
            keys: columns(folded.keys),
            totals: folded.totals.into_iter().map(named).collect(),
        }
    }
}

#[pyfunction]
pub fn fold_frames(
    py: Python,
    frames: Vec<Bound<PyAny>>,
    keys: usize,
    wanted: Vec<Vec<String>>,
) -> PyResult<Option<Folded>> {
    let table = frames.iter().map(batches_of).collect::<PyResult<Vec<_>>>()?.concat();
    Ok(released(py, || tables::fold(&table, keys, &wanted)).map(Folded::from))
}
