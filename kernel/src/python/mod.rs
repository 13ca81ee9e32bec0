//! The module `keyfold._kernel`. Its types are in `src/keyfold/_kernel.pyi`.

use std::panic::{self, AssertUnwindSafe};

use pyo3::prelude::*;

mod arrow;
mod collector;
mod delimited;
mod fold;
mod json;
mod lines;
mod objects;
mod partitioner;
mod protocol;
mod values;
mod words;

/// One call adds little more, so that Python can keep to its budget.
const SIZE_OF_A_CALL: usize = 1 << 20;

#[pymodule]
fn _kernel(module: &Bound<'_, PyModule>) -> PyResult<()> {
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        panic::set_hook(Box::new(|_| {}));
    }
    module.add_class::<arrow::ArrowColumn>()?;
    module.add_class::<collector::PlainCollector>()?;
    module.add_function(wrap_pyfunction!(objects::group_pairs, module)?)?;
    module.add_function(wrap_pyfunction!(objects::list_pairs, module)?)?;
    module.add_function(wrap_pyfunction!(objects::rows_as_dicts, module)?)?;
    module.add_class::<values::Objects>()?;
    module.add_class::<values::RunsOfObjects>()?;
    module.add_function(wrap_pyfunction!(values::objects_in, module)?)?;
    module.add_function(wrap_pyfunction!(protocol::pairs_from_json, module)?)?;
    module.add_function(wrap_pyfunction!(protocol::column_as_json, module)?)?;
    module.add_function(wrap_pyfunction!(protocol::objects_as_json, module)?)?;
    module.add_class::<fold::Folded>()?;
    module.add_function(wrap_pyfunction!(fold::fold_frames, module)?)?;
    module.add_class::<json::JsonScanner>()?;
    module.add_function(wrap_pyfunction!(json::survey_json, module)?)?;
    module.add_function(wrap_pyfunction!(partitioner::rows_by_range, module)?)?;
    module.add_function(wrap_pyfunction!(partitioner::sorted_rows, module)?)?;
    module.add_function(wrap_pyfunction!(lines::count_lines, module)?)?;
    module.add_function(wrap_pyfunction!(lines::cut_lines, module)?)?;
    module.add_function(wrap_pyfunction!(lines::count_tokens, module)?)?;
    module.add_class::<words::CutWords>()?;
    module.add_function(wrap_pyfunction!(words::characters_beyond_ascii, module)?)?;
    module.add_function(wrap_pyfunction!(words::cut_words, module)?)?;
    module.add_class::<delimited::DelimitedScanner>()?;
    module.add_class::<delimited::Scanned>()
}

/// Runs without the GIL. A panic declines the batch, which Python can still read.
fn released<T: Send>(py: Python<'_>, work: impl FnOnce() -> Option<T> + Send) -> Option<T> {
    py.detach(|| panic::catch_unwind(AssertUnwindSafe(work)).ok().flatten())
}
