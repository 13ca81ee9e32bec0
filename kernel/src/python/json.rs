//! The scan and the survey of JSON Lines, for Python.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrow::{ArrowColumn, columns};
use super::released;
use crate::json::parser::Lines;
use crate::json::survey::{Type, survey};
use crate::json::{Form, Path, Scanner, Shape};

#[pyclass(frozen)]
pub struct JsonScanner(Scanner);

/// The number of lines, their size, and the odd ones with their numbers.
type Passed<'a> = (usize, usize, Vec<(usize, &'a [u8])>);

fn passed(lines: Lines) -> Passed {
    (lines.count, lines.size(), lines.odd)
}

#[pymethods]
impl JsonScanner {
    #[new]
    fn new(wanted: Vec<(Vec<Path>, Bound<PyAny>)>) -> PyResult<Self> {
        Ok(Self(Scanner::new(with_shapes(wanted)?)))
    }

    fn scan<'a>(
        &self,
        py: Python,
        data: &'a [u8],
        most: usize,
    ) -> Option<(Passed<'a>, Vec<ArrowColumn>)> {
        let (lines, arrays) = released(py, || self.0.scan(data, most))?;
        Some((passed(lines), columns(arrays)))
    }

    fn scan_each_line(&self, py: Python, data: &[u8]) -> Option<Vec<ArrowColumn>> {
        released(py, || self.0.scan_each_line(data)).map(columns)
    }
}

fn with_shapes<T>(pairs: Vec<(T, Bound<PyAny>)>) -> PyResult<Vec<(T, Shape)>> {
    pairs.into_iter().map(|(first, own)| Ok((first, shape(&own)?))).collect()
}

fn shape(described: &Bound<PyAny>) -> PyResult<Shape> {
    let (form, takes, inner): (String, u8, Bound<PyAny>) = described.extract()?;
    let form = match form.as_str() {
        "boolean" => Form::Boolean,
        "integer" => Form::Integer,
        "float" => Form::Float,
        "text" => Form::Text,
        "written" => Form::Written,
        "members" => {
            let pairs: Vec<(String, String)> = inner.extract()?;
            Form::Members(pairs.into_iter().map(|(key, name)| (key.into(), name)).collect())
        }
        "list" => Form::List(Box::new(shape(&inner)?)),
        "struct" => Form::Struct(with_shapes(inner.extract()?)?),
        _ => return Err(PyValueError::new_err(form)),
    };
    Ok(Shape { form, takes })
}

#[pyfunction]
pub fn survey_json<'a, 'py>(
    data: &'a [u8],
    most_fields: usize,
    make: Bound<'py, PyAny>,
) -> PyResult<Option<(Passed<'a>, Bound<'py, PyAny>)>> {
    let found = released(make.py(), || survey(data, most_fields));
    found.map(|(lines, records)| Ok((passed(lines), made(&records, &make)?))).transpose()
}

fn made<'py>(own: &Type, make: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let inner = |part: &Option<Box<Type>>| part.as_ref().map(|it| made(it, make)).transpose();
    let fields = own.fields().map(|(key, it)| Ok((String::from_utf8_lossy(key), made(it, make)?)));
    let fields = fields.collect::<PyResult<Vec<_>>>()?;
    let (map_values, elements) = (inner(&own.map_values)?, inner(&own.elements)?);
    make.call1((own.kinds, own.largest, fields, map_values, elements, own.objects, own.entries))
}
