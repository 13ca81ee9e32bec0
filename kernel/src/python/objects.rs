//! Loops over pairs and records that stay Python objects.
//!
//! What is unusual goes to the methods of a `Serialization`, from `udf/serialization.py`.

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

type Object<'py> = Bound<'py, PyAny>;

struct Serialization<'py> {
    is_json: bool,
    as_pair: Object<'py>,
    copy: Object<'py>,
    dict_key: Object<'py>,
}

impl<'py> Serialization<'py> {
    fn of(it: &Object<'py>) -> PyResult<Self> {
        let py = it.py();
        Ok(Self {
            is_json: it.getattr(intern!(py, "is_json"))?.is_truthy()?,
            as_pair: it.getattr(intern!(py, "as_pair"))?,
            copy: it.getattr(intern!(py, "copy"))?,
            dict_key: it.getattr(intern!(py, "dict_key"))?,
        })
    }

    fn as_pair(&self, emitted: Object<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
        match emitted.cast_exact::<PyTuple>() {
            Ok(pair) if pair.len() == 2 => Ok((pair.get_item(0)?, pair.get_item(1)?)),
            _ => self.as_pair.call1((emitted,))?.extract(),
        }
    }

    fn copy(&self, value: Object<'py>) -> PyResult<Object<'py>> {
        if is_scalar(&value) {
            return Ok(value);
        }
        if let Ok(tuple) = value.cast_exact::<PyTuple>()
            && tuple.iter_borrowed().all(|item| is_scalar(&item))
        {
            return Ok(if self.is_json { tuple.to_list().into_any() } else { value });
        }
        if let Ok(list) = value.cast_exact::<PyList>()
            && list.iter().all(|item| is_scalar(&item))
        {
            return Ok(list.get_slice(0, list.len()).into_any());
        }
        if let Ok(dict) = value.cast_exact::<PyDict>()
            && dict.values().iter().all(|item| is_scalar(&item))
            && dict.keys().iter().all(|name| name.is_exact_instance_of::<PyString>())
        {
            return Ok(dict.copy()?.into_any());
        }
        self.copy.call1((value,))
    }

    /// A key that equals an earlier one needs no check, unless equal keys may be written unalike.
    fn known(
        &self,
        key: &Object<'py>,
        groups: &Bound<'py, PyDict>,
    ) -> PyResult<Option<Object<'py>>> {
        if self.is_json || is_plain_key(key) {
            return Ok(None);
        }
        let is_unhashable = |error: &PyErr| error.is_instance_of::<PyException>(key.py());
        groups
            .get_item(key)
            .or_else(|error| if is_unhashable(&error) { Ok(None) } else { Err(error) })
    }

    fn dict_key(&self, key: Object<'py>) -> PyResult<Object<'py>> {
        let is_plain = match key.cast_exact::<PyTuple>() {
            Ok(tuple) => tuple.iter_borrowed().all(|item| is_plain_key(&item)),
            Err(_) => is_plain_key(&key),
        };
        if is_plain { Ok(key) } else { self.dict_key.call1((key,)) }
    }
}

fn is_plain_key(it: &Object) -> bool {
    it.is_exact_instance_of::<PyString>() || it.is_exact_instance_of::<PyInt>() || it.is_none()
}

fn is_scalar(it: &Object) -> bool {
    is_plain_key(it) || it.is_exact_instance_of::<PyFloat>() || it.is_exact_instance_of::<PyBool>()
}

#[pyfunction]
pub fn group_pairs(how: &Object, emitted: &Object, groups: &Bound<PyDict>) -> PyResult<usize> {
    let (how, mut count) = (Serialization::of(how)?, 0);
    for pair in emitted.try_iter()? {
        let (key, value) = how.as_pair(pair?)?;
        let value = how.copy(value)?;
        if let Some(values) = how.known(&key, groups)? {
            values.cast::<PyList>()?.append(value)?;
        } else {
            let key = how.dict_key(key)?;
            match groups.get_item(&key)? {
                Some(values) => values.cast::<PyList>()?.append(value)?,
                None => groups.set_item(key, [value])?,
            }
        }
        count += 1;
    }
    Ok(count)
}

#[pyfunction]
pub fn list_pairs<'py>(how: &Object<'py>, emitted: &Object<'py>) -> PyResult<Bound<'py, PyList>> {
    let (how, pairs) = (Serialization::of(how)?, PyList::empty(emitted.py()));
    for pair in emitted.try_iter()? {
        let (key, value) = how.as_pair(pair?)?;
        pairs.append((how.copy(key)?, how.copy(value)?))?;
    }
    Ok(pairs)
}

/// A copy of a dict that has the keys already is made without hashing or growing.
#[pyfunction]
pub fn rows_as_dicts<'py>(
    py: Python<'py>,
    columns: Vec<(Object<'py>, Bound<'py, PyList>)>,
    rows: usize,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let empty = PyDict::new(py);
    columns.iter().try_for_each(|(name, _)| empty.set_item(name, py.None()))?;
    let filled = |row| {
        let dict = empty.copy()?;
        columns.iter().try_for_each(|(name, values)| dict.set_item(name, values.get_item(row)?))?;
        Ok(dict)
    };
    (0..rows).map(filled).collect()
}
