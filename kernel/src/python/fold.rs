//! What a fold gives, for Python.

use std::collections::BTreeMap;

use pyo3::prelude::*;

use super::arrow::{ArrowColumn, columns};
use crate::fold::{self, Parts};

#[pyclass(frozen, get_all)]
pub struct Folded {
    first_rows: ArrowColumn,
    sizes: ArrowColumn,
    keys: Vec<ArrowColumn>,
    totals: Vec<BTreeMap<&'static str, ArrowColumn>>,
}

impl From<fold::Folded> for Folded {
    fn from(folded: fold::Folded) -> Self {
        let named = |parts: Parts| parts.into_iter().map(|(n, it)| (n, ArrowColumn(it))).collect();
        Self {
            first_rows: ArrowColumn(folded.first_rows),
            sizes: ArrowColumn(folded.sizes),
            keys: columns(folded.keys),
            totals: folded.totals.into_iter().map(named).collect(),
        }
    }
}
