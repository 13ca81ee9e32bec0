//! Columns to and from Polars without a copy, through Arrow's PyCapsule interface.

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_data::{ArrayData, ffi::FFI_ArrowArray};
use arrow_schema::ffi::FFI_ArrowSchema;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

#[pyclass(frozen)]
#[derive(Clone)]
pub struct ArrowColumn(pub ArrayData);

#[pymethods]
impl ArrowColumn {
    /// The interface lets a producer ignore the schema that is asked for.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let schema = FFI_ArrowSchema::try_from(self.0.data_type())
            .map_err(|error| PyTypeError::new_err(error.to_string()))?;
        Ok((
            PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
            PyCapsule::new_with_value(py, FFI_ArrowArray::new(&self.0), c"arrow_array")?,
        ))
    }
}

pub fn columns(arrays: Vec<ArrayData>) -> Vec<ArrowColumn> {
    arrays.into_iter().map(ArrowColumn).collect()
}

/// The chunks of a frame.
pub fn batches_of(frame: &Bound<PyAny>) -> PyResult<Vec<RecordBatch>> {
    let capsule = frame.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds a stream, which its consumer may move out of it.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.cast().as_ptr()) };
    reader.and_then(Iterator::collect).map_err(|error| PyTypeError::new_err(error.to_string()))
}

/// Of a frame of one column, if it has just one.
pub fn only_chunk(frame: &Bound<PyAny>) -> PyResult<Option<ArrayRef>> {
    Ok(match &batches_of(frame)?[..] {
        [batch] => batch.columns().first().cloned(),
        _ => None,
    })
}

/// Of a frame's only column.
pub fn chunks(frame: &Bound<PyAny>) -> PyResult<Vec<ArrayRef>> {
    Ok(batches_of(frame)?.iter().flat_map(|batch| batch.columns().first().cloned()).collect())
}
