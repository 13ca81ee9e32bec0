//! Python's objects from a column, each made as it is asked for.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::Array;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use super::arrow::only_chunk;
use crate::values::reading::{self, range};

type Column = reading::Column<Py<PyString>>;

fn object<'py>(py: Python<'py>, column: &Column, row: usize) -> PyResult<Bound<'py, PyAny>> {
    let of_field = |field| Item(field, row);
    match column {
        Column::Booleans(own) if own.is_valid(row) => own.value(row).into_bound_py_any(py),
        Column::Bytes(own) if own.is_valid(row) => own.value(row).into_bound_py_any(py),
        Column::Integers(own) if own.is_valid(row) => own.value(row).into_bound_py_any(py),
        Column::Floats(own) if own.is_valid(row) => own.value(row).into_bound_py_any(py),
        Column::Texts(own) if own.is_valid(row) => own.value(row).into_bound_py_any(py),
        Column::Tuples(fields) => Ok(PyTuple::new(py, fields.iter().map(of_field))?.into_any()),
        Column::FixedLists(fields) => Ok(PyList::new(py, fields.iter().map(of_field))?.into_any()),
        Column::Lists(offsets, items) => {
            Ok(PyList::new(py, range(offsets, row).map(|item| Item(items, item)))?.into_any())
        }
        Column::Records(fields) => {
            let dict = PyDict::new(py);
            fields.iter().try_for_each(|(name, field)| dict.set_item(name, of_field(field)))?;
            Ok(dict.into_any())
        }
        Column::Dicts(offsets, items) => {
            let (dict, [keys, values]) = (PyDict::new(py), &**items);
            range(offsets, row).try_for_each(|n| dict.set_item(Item(keys, n), Item(values, n)))?;
            Ok(dict.into_any())
        }
        Column::Union(fields) => object(py, Column::chosen(fields, row), row),
        _ => Ok(py.None().into_bound(py)),
    }
}

struct Item<'a>(&'a Column, usize);

impl<'py> IntoPyObject<'py> for Item<'_> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        object(py, self.0, self.1)
    }
}

/// An iterator over some rows. A reducer gets it, so Python's errors show its name.
#[pyclass(frozen, name = "values_iterator", module = "keyfold")]
pub struct Objects {
    column: Arc<Column>,
    next: AtomicUsize,
    end: usize,
}

#[pymethods]
impl Objects {
    fn __iter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let row = self.take(1);
        (row < self.end).then(|| object(py, &self.column, row)).transpose()
    }

    fn __length_hint__(&self) -> usize {
        self.end - self.next.load(Relaxed)
    }
}

impl Objects {
    /// Passes so many rows, and gives the first of them.
    #[inline]
    fn take(&self, count: usize) -> usize {
        let first = self.next.load(Relaxed);
        self.next.store(self.end.min(first.saturating_add(count)), Relaxed);
        first
    }
}

#[pyfunction]
pub fn objects_in(frame: &Bound<PyAny>) -> PyResult<Option<Objects>> {
    let Some(array) = only_chunk(frame)? else { return Ok(None) };
    let column = Column::of(&array, &|name| PyString::intern(frame.py(), name).unbind());
    Ok(column.map(|own| Objects { column: Arc::new(own), next: 0.into(), end: array.len() }))
}

/// An iterator over runs of values. What is left of one is skipped when the next is asked for.
#[pyclass]
pub struct RunsOfObjects {
    values: Py<Objects>,
    lengths: Py<Objects>,
    last: Option<Py<Objects>>,
}

#[pymethods]
impl RunsOfObjects {
    #[new]
    fn new(values: Py<Objects>, lengths: Py<Objects>) -> Self {
        Self { values, lengths, last: None }
    }

    fn __iter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    fn __next__(&mut self, py: Python) -> PyResult<Option<Py<Objects>>> {
        if let Some(last) = self.last.take() {
            last.get().take(usize::MAX);
        }
        let Some(length) = self.lengths.get().__next__(py)? else { return Ok(None) };
        let values = self.values.get();
        let (first, end) = (values.take(length.extract()?), values.next.load(Relaxed));
        let run = Py::new(py, Objects { column: values.column.clone(), next: first.into(), end })?;
        Ok(Some(self.last.insert(run).clone_ref(py)))
    }
}
