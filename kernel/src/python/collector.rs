//! The collector of plain pairs, which holds no Python object. See `udf/collector.py`.

use std::panic::{self, AssertUnwindSafe};

use arrow_data::ArrayData;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::arrow::ArrowColumn;
use super::released;
use crate::collect::{Kind, PairBuffer, Rows};

/// A longer text gains nothing from a column, which would hold a copy each time that it is yielded.
const LONGEST_TEXT: usize = 1000;
const MOST_PARTS: usize = 64;
/// So that offsets fit in 31 bits.
const LARGEST_SIZE: usize = 1 << 31;
/// One call adds little more, so that Python can keep to its budget.
const SIZE_OF_A_CALL: usize = 1 << 20;

/// The keys or the values. All must be laid out as the first one is.
struct Side {
    /// The containers and scalars, with a container's items after it.
    parts: Vec<Part>,
    is_key: bool,
    is_json: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Scalar(Kind),
    Tuple(usize),
    List(usize),
}

impl Side {
    /// Writes what starts at the part `at`, and gives the next part. The first row adds the parts.
    #[inline]
    fn write(&mut self, item: &Bound<PyAny>, at: usize, rows: &mut Rows) -> Option<usize> {
        let kind = if let Ok(text) = item.cast_exact::<PyString>() {
            rows.push_text(text.to_str().ok().filter(|text| text.len() <= LONGEST_TEXT)?);
            Kind::Text
        } else if item.is_exact_instance_of::<PyInt>() {
            rows.push_number(item.extract::<i64>().ok()? as u64);
            Kind::Integer
        } else if let Ok(float) = item.cast_exact::<PyFloat>() {
            // Keys are compared by their bits, which is wrong for NaN and a negative zero.
            let number = float.value();
            let is_odd = !number.is_finite() || number.to_bits() == (-0.0_f64).to_bits();
            rows.push_number((!(self.is_key && is_odd)).then_some(number.to_bits())?);
            Kind::Float
        } else if let Ok(truth) = item.cast_exact::<PyBool>() {
            rows.push_number(truth.is_true().into());
            Kind::Boolean
        } else if item.is_none() {
            rows.push_none();
            Kind::Unknown
        } else {
            return self.write_container(item, at, rows);
        };
        match self.part(at, Part::Scalar(kind))? {
            Part::Scalar(known @ Kind::Unknown) => *known = kind,
            Part::Scalar(known) if *known == kind || kind == Kind::Unknown => {}
            _ => return None,
        }
        Some(at + 1)
    }

    fn write_container(&mut self, it: &Bound<PyAny>, at: usize, rows: &mut Rows) -> Option<usize> {
        let converted;
        let (items, is_list) = match it.cast_exact::<PyTuple>() {
            Ok(tuple) => (tuple, self.is_json),
            Err(_) => {
                converted = it.cast_exact::<PyList>().ok()?.to_tuple();
                (&converted, true)
            }
        };
        let length = items.len();
        let part = if is_list { Part::List(length) } else { Part::Tuple(length) };
        let is_no_key = self.is_key && is_list && !self.is_json;
        if length == 0 || is_no_key || *self.part(at, part)? != part {
            return None;
        }
        (0..length)
            .try_fold(at + 1, |at, n| self.write(&*items.get_borrowed_item(n).ok()?, at, rows))
    }

    /// Only the first row can get past the last part: a later one's containers are as long.
    #[inline]
    fn part(&mut self, at: usize, first: Part) -> Option<&mut Part> {
        if at == self.parts.len() && at < MOST_PARTS {
            self.parts.push(first);
        }
        self.parts.get_mut(at)
    }

    fn kinds(&self) -> Vec<Kind> {
        let kind = |part: &Part| if let Part::Scalar(kind) = part { Some(*kind) } else { None };
        self.parts.iter().filter_map(kind).collect()
    }
}

/// Columns in the place of scalars.
fn nested<'py>(
    py: Python<'py>,
    parts: &mut std::slice::Iter<Part>,
    columns: &mut std::vec::IntoIter<ArrayData>,
) -> PyResult<Bound<'py, PyAny>> {
    let part = parts.next();
    let Some(&(Part::Tuple(length) | Part::List(length))) = part else {
        return columns.next().map(ArrowColumn).into_bound_py_any(py);
    };
    let items = (0..length).map(|_| nested(py, parts, columns)).collect::<PyResult<Vec<_>>>()?;
    match part {
        Some(Part::Tuple(_)) => PyTuple::new(py, items)?.into_bound_py_any(py),
        _ => items.into_bound_py_any(py),
    }
}

#[pyclass]
pub struct PlainCollector {
    keys: Side,
    values: Side,
    buffer: PairBuffer,
}

#[pymethods]
impl PlainCollector {
    #[new]
    fn new(is_json: bool) -> Self {
        let side = |is_key| Side { parts: vec![], is_key, is_json };
        Self { keys: side(true), values: side(false), buffer: PairBuffer::default() }
    }

    fn add<'py>(&mut self, emitted: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (full, mut declined) = (self.buffer.size() + SIZE_OF_A_CALL, vec![]);
        for pair in emitted.try_iter()? {
            let pair = pair?;
            let written = || self.write(&pair).is_some();
            if full > LARGEST_SIZE
                || !panic::catch_unwind(AssertUnwindSafe(written)).unwrap_or(false)
            {
                self.buffer.drop_unfinished_pair();
                declined.push(pair);
                break;
            }
            self.buffer.end_pair();
            if self.buffer.size() > full {
                break;
            }
        }
        // After a panic here, `finish` finds that pairs are missing.
        _ = panic::catch_unwind(AssertUnwindSafe(|| self.buffer.group()));
        Ok(declined)
    }

    fn __len__(&self) -> usize {
        self.buffer.pairs()
    }

    #[getter]
    fn size(&self) -> usize {
        self.buffer.size()
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> PyResult<Option<[Bound<'py, PyAny>; 2]>> {
        let buffer = std::mem::take(&mut self.buffer);
        let finished =
            released(py, || Some(buffer.finish(&self.keys.kinds(), &self.values.kinds())));
        let Some((keys, values)) = finished else { return Ok(None) };
        Ok(Some([
            nested(py, &mut self.keys.parts.iter(), &mut keys.into_iter())?,
            nested(py, &mut self.values.parts.iter(), &mut values.into_iter())?,
        ]))
    }
}

impl PlainCollector {
    #[inline]
    fn write(&mut self, pair: &Bound<PyAny>) -> Option<usize> {
        let Ok(pair) = pair.cast_exact::<PyTuple>() else {
            return self.write(&pair.cast_exact::<PyList>().ok()?.to_tuple());
        };
        if pair.len() != 2 {
            return None;
        }
        self.keys.write(&*pair.get_borrowed_item(0).ok()?, 0, &mut self.buffer.new_keys)?;
        self.values.write(&*pair.get_borrowed_item(1).ok()?, 0, &mut self.buffer.values)
    }
}
