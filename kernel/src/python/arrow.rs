//! Handing a column to Polars without a copy, through Arrow's PyCapsule interface.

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
