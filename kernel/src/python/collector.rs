//! The collector of plain pairs, which holds no Python object. See `udf/collector.py`.

use std::panic::{self, AssertUnwindSafe};

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::SIZE_OF_A_CALL;
use super::arrow::ArrowColumn;
use super::released;
use crate::collect::PairBuffer;
use crate::values::writing::{BOOLEAN, DEEPEST, DICT, FLOAT, INTEGER, LIST, Rows, TUPLE};

/// A longer text gains nothing from a column, which would hold a copy each time that it is yielded.
const LONGEST_TEXT: usize = 1000;
/// Each length of tuple is a type, and each type of a union takes memory for all rows.
const MOST_LENGTHS: u32 = 4;
/// So that offsets fit in 31 bits, even after one huge pair.
const LARGEST_SIZE: usize = 1 << 30;

/// The keys or the values.
#[derive(Default)]
struct Side {
    is_json: bool,
    /// They are compared by their bytes, so no two may be equal and yet be written unalike.
    are_compared: bool,
    must_be_finite: bool,
    /// For each place in a key, the kind of number that it has held. So 1 never meets 1.0.
    numbers: Vec<Option<u8>>,
    place: usize,
    /// A bit for each length that a tuple has had.
    lengths: u64,
}

impl Side {
    #[inline]
    fn write(&mut self, item: &Bound<PyAny>, depth: usize, rows: &mut Rows) -> Option<()> {
        self.place += 1;
        let (kind, bits) = if let Ok(text) = item.cast_exact::<PyString>() {
            let text = text.to_str().ok().filter(|text| text.len() <= LONGEST_TEXT)?;
            rows.push_text(text.as_bytes());
            return (rows.size() < LARGEST_SIZE).then_some(());
        } else if item.is_exact_instance_of::<PyInt>() {
            (INTEGER, item.extract::<i64>().ok()? as u64)
        } else if let Ok(float) = item.cast_exact::<PyFloat>() {
            let (number, bits) = (float.value(), float.value().to_bits());
            let is_odd = (self.must_be_finite && !number.is_finite())
                || (self.are_compared && bits == (-0.0_f64).to_bits());
            (FLOAT, (!is_odd).then_some(bits)?)
        } else if let Ok(truth) = item.cast_exact::<PyBool>() {
            (BOOLEAN, truth.is_true().into())
        } else if item.is_none() {
            rows.push_none();
            return Some(());
        } else {
            return self.write_container(item, depth + 1, rows);
        };
        if self.are_compared {
            self.numbers.resize(self.numbers.len().max(self.place), None);
            (*self.numbers[self.place - 1].get_or_insert(kind) == kind).then_some(())?;
        }
        rows.push_number(kind, bits);
        Some(())
    }

    fn write_container(&mut self, it: &Bound<PyAny>, depth: usize, rows: &mut Rows) -> Option<()> {
        (depth <= DEEPEST && rows.size() < LARGEST_SIZE).then_some(())?;
        if let Ok(tuple) = it.cast_exact::<PyTuple>() {
            if !self.is_json {
                self.lengths |= (1..64).contains(&tuple.len()).then(|| 1 << tuple.len())?;
                (self.lengths.count_ones() <= MOST_LENGTHS).then_some(())?;
            }
            rows.push_container(if self.is_json { LIST } else { TUPLE }, tuple.len());
            return tuple.iter_borrowed().try_for_each(|item| self.write(&item, depth, rows));
        }
        if let Ok(list) = it.cast_exact::<PyList>() {
            (self.is_json || !self.are_compared).then_some(())?;
            rows.push_container(LIST, list.len());
            return list.iter().try_for_each(|item| self.write(&item, depth, rows));
        }
        let dict = it.cast_exact::<PyDict>().ok().filter(|_| !self.are_compared)?;
        rows.push_container(DICT, dict.len());
        dict.iter().try_for_each(|(key, value)| {
            (!self.is_json || key.is_exact_instance_of::<PyString>()).then_some(())?;
            self.write(&key, depth, rows)?;
            self.write(&value, depth, rows)
        })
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
    fn new(is_json: bool, groups: bool) -> Self {
        let keys = Side { is_json, are_compared: groups, must_be_finite: true, ..Side::default() };
        let values = Side { is_json, must_be_finite: !groups, ..Side::default() };
        Self { keys, values, buffer: PairBuffer::default() }
    }

    fn add<'py>(&mut self, emitted: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (full, mut declined) = (self.buffer.size() + SIZE_OF_A_CALL, vec![]);
        for pair in emitted.try_iter()? {
            let pair = pair?;
            let written = || self.write(&pair).is_some();
            if full > 2 * LARGEST_SIZE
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
        if self.keys.are_compared {
            // After a panic here, `finish` finds that pairs are missing.
            _ = panic::catch_unwind(AssertUnwindSafe(|| self.buffer.group()));
        }
        Ok(declined)
    }

    fn __len__(&self) -> usize {
        self.buffer.pairs()
    }

    #[getter]
    fn size(&self) -> usize {
        self.buffer.size()
    }

    fn finish(&mut self, py: Python) -> Option<ArrowColumn> {
        let (buffer, groups) = (std::mem::take(&mut self.buffer), self.keys.are_compared);
        let finished = || Some(if groups { buffer.into_runs() } else { buffer.into_pairs() });
        released(py, finished).map(ArrowColumn)
    }
}

impl PlainCollector {
    #[inline]
    fn write(&mut self, pair: &Bound<PyAny>) -> Option<()> {
        let Ok(pair) = pair.cast_exact::<PyTuple>() else {
            return self.write(&pair.cast_exact::<PyList>().ok()?.to_tuple());
        };
        if pair.len() != 2 {
            return None;
        }
        self.keys.place = 0;
        self.keys.write(&*pair.get_borrowed_item(0).ok()?, 0, &mut self.buffer.new_keys)?;
        self.values.write(&*pair.get_borrowed_item(1).ok()?, 0, &mut self.buffer.values)
    }
}
