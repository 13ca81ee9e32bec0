//! mrjob's JSON protocols, for many pairs at once. See `compat/mrjob/bulk_lines.py`.

use std::io::Write;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::SIZE_OF_A_CALL;
use super::arrow::{ArrowColumn, only_chunk};
use super::released;
use crate::collect::PairBuffer;
use crate::columns::{Field, Texts};
use crate::json::spelling::{write_ascii_text, write_float};
use crate::values::reading::{Column, json_name, write_all};

/// What is deeper may contain itself.
const DEEPEST: usize = 30;

#[pyfunction]
pub fn pairs_from_json(py: Python, data: &[u8], keyed: bool) -> Option<ArrowColumn> {
    released(py, || Some(ArrowColumn(PairBuffer::of_json(data, keyed)?.into_pairs())))
}

#[pyfunction]
pub fn column_as_json(frame: &Bound<PyAny>) -> PyResult<Option<ArrowColumn>> {
    let Some(array) = only_chunk(frame)? else { return Ok(None) };
    Ok(released(frame.py(), || {
        let (column, mut out) = (Column::of(&array, &json_name)?, vec![]);
        let mut texts = Texts::with_capacity(array.len());
        for row in 0..array.len() {
            out.clear();
            column.write_json(row, &mut out);
            let length = out.len();
            out.extend_from_slice(&[0; 16]); // so that a short one is loaded in one piece
            texts.push(Field::new(&out, 0, length));
        }
        Some(ArrowColumn(texts.finish()))
    }))
}

/// Some lines. `write` makes that of a pair which is unusual.
#[pyfunction]
pub fn objects_as_json<'py>(
    emitted: &Bound<'py, PyAny>,
    keyed: bool,
    write: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyBytes>> {
    let mut out = vec![];
    for pair in emitted.try_iter()? {
        let (pair, start) = (pair?, out.len());
        if write_pair(&pair, keyed, &mut out).is_none() {
            out.truncate(start);
            out.extend_from_slice(write.call1((pair,))?.extract()?);
        }
        out.push(b'\n');
        if out.len() > SIZE_OF_A_CALL {
            break;
        }
    }
    Ok(PyBytes::new(emitted.py(), &out))
}

fn write_pair(pair: &Bound<PyAny>, keyed: bool, out: &mut Vec<u8>) -> Option<()> {
    let pair = pair.cast_exact::<PyTuple>().ok().filter(|pair| pair.len() == 2)?;
    if keyed {
        write_object(&*pair.get_borrowed_item(0).ok()?, 0, out)?;
        out.push(b'\t');
    }
    write_object(&*pair.get_borrowed_item(1).ok()?, 0, out)
}

fn write_object(it: &Bound<PyAny>, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let mut written = (depth < DEEPEST).then_some(());
    let mut write_item = |item: &Bound<PyAny>, out: &mut Vec<u8>| {
        written = written.and_then(|()| write_object(item, depth + 1, out));
    };
    if let Ok(text) = it.cast_exact::<PyString>() {
        write_ascii_text(text.to_str().ok()?, out);
    } else if it.is_exact_instance_of::<PyInt>() {
        write!(out, "{}", it.extract::<i64>().ok()?).ok()?;
    } else if let Ok(float) = it.cast_exact::<PyFloat>() {
        write_float(float.value(), out);
    } else if let Ok(truth) = it.cast_exact::<PyBool>() {
        write!(out, "{}", truth.is_true()).ok()?;
    } else if it.is_none() {
        out.extend_from_slice(b"null");
    } else if let Ok(tuple) = it.cast_exact::<PyTuple>() {
        write_all(b"[]", tuple.iter_borrowed(), out, |item, out| write_item(&item, out));
    } else if let Ok(list) = it.cast_exact::<PyList>() {
        write_all(b"[]", list, out, |item, out| write_item(&item, out));
    } else {
        let mut are_named = true;
        write_all(b"{}", it.cast_exact::<PyDict>().ok()?, out, |(key, value), out| {
            let is_number = key.is_exact_instance_of::<PyInt>();
            are_named &= is_number || key.is_exact_instance_of::<PyString>();
            out.extend(is_number.then_some(b'"'));
            write_item(&key, out);
            out.extend_from_slice(if is_number { b"\": " } else { b": " });
            write_item(&value, out);
        });
        are_named.then_some(())?;
    }
    written
}
