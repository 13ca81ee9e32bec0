//! The partitioner, for Python.

use pyo3::prelude::*;

use super::arrow::{ArrowColumn, chunks};
use super::released;
use crate::columns::array;
use crate::partitioner;

#[pyfunction]
pub fn rows_by_range(
    keys: &Bound<PyAny>,
    last: &Bound<PyAny>,
    alone: &Bound<PyAny>,
) -> PyResult<Option<(ArrowColumn, Vec<usize>)>> {
    let (py, keys, last, alone) = (keys.py(), chunks(keys)?, chunks(last)?, chunks(alone)?);
    let found = released(py, || {
        let ranges = partitioner::rows_by_range(&keys, &last, &alone)?;
        Some((ranges.concat(), ranges.iter().map(Vec::len).collect()))
    });
    Ok(found.map(|(rows, counts)| (ArrowColumn(array(rows, None)), counts)))
}

#[pyfunction]
pub fn sorted_rows(keys: &Bound<PyAny>) -> PyResult<Option<ArrowColumn>> {
    let (py, keys) = (keys.py(), chunks(keys)?);
    Ok(released(py, || partitioner::sorted_rows(&keys)).map(|rows| ArrowColumn(array(rows, None))))
}
